package manual

const module = "github.com/gyre/gyre/"

// knownVariables are those that a fragment may use without declaring them.
var knownVariables = map[string]string{
	"g":      "*reactor.Group",
	"l":      "*reactor.Loop",
	"c":      "*net.Stream",
	"conn":   "*net.Stream",
	"serve":  "func(*net.Stream)",
	"router": "*httpd.Router",
	"config": "*tls.Config",
	"ctx":    "context.Context",
	"t":      "*testing.T",
	"name":   "string",
	"data":   "[]byte",
	"err":    "error",
}

// knownPackages are those that a fragment may use without importing them. The first of a name wins.
var knownPackages = []string{
	module + "actor", module + "fs", module + "handles", module + "httpd", module + "httpd/monitor",
	module + "httpd/websocket", module + "net", module + "pool", module + "reactor", module + "requests",
	module + "requests/crypto", module + "requests/zlib", module + "sim",
	"bufio", "bytes", "context", "crypto/pbkdf2", "crypto/sha256", "crypto/tls", "encoding/binary", "encoding/json", "errors", "fmt",
	"image", "image/png", "io", "log", "net/http", "net/http/httptest", "net/netip", "os", "os/signal", "slices", "strconv",
	"strings", "sync", "sync/atomic", "syscall", "testing", "time", "go.uber.org/zap",
}
