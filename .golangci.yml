version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert]
  settings:
    errcheck:
      # A refused write aborts its stream, so leaving its error unread loses nothing.
      exclude-functions:
        - (*github.com/gyre/gyre/handles.Stream).Write
        - (*github.com/gyre/gyre/handles.Stream).WriteString
        - (*github.com/gyre/gyre/handles.Stream).Writev
        - (*github.com/gyre/gyre/handles.Stream).WriteFrame
        - (*github.com/gyre/gyre/httpd/websocket.Conn).Send
        - (*github.com/gyre/gyre/httpd/websocket.Conn).SendText
        - (github.com/gyre/gyre/handles.Reply).Write
        - (github.com/gyre/gyre/handles.Reply).WriteString
        - (github.com/gyre/gyre/handles.Reply).Writev
        - (github.com/gyre/gyre/handles.Reply).Send
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
