package monitor

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html"
	"net/http"
	"strings"

	"github.com/gyre/gyre/httpd"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Page returns a handler for a page that shows, once a second, what [Monitor.Metrics] serves at a path of the same server.
func Page(metricsPath string) httpd.Handler {
	page := []byte(strings.NewReplacer("{{path}}", html.EscapeString(metricsPath), "{{style}}", style, "{{script}}", script).Replace(markup))
	policy := "default-src 'none'; connect-src 'self'; img-src data:; style-src " + source(style) + "; script-src " + source(script)
	return func(w httpd.Response, _ httpd.Request) {
		w.SetHeader("Content-Security-Policy", policy)
		w.Send(http.StatusOK, "text/html; charset=utf-8", page)
	}
}

// source names inline text in a content security policy. Browsers hash it with the line ends that their parser leaves.
func source(text string) string {
	digest := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}
