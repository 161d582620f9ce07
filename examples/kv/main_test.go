package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/cmdtest"
)

func TestMain(m *testing.M) { cmdtest.Main(m, main) }

func serve(t *testing.T) string {
	t.Setenv("GYRE_LOOPS", "3")
	return cmdtest.Serve(t, cmdtest.Command(t, "--addr", "127.0.0.1:0"))
}

func request(words ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(words))
	for _, word := range words {
		text += bulkText(word)
	}
	return text
}

func bulkText(value string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(value), value) }

// exchange pipelines all of its input, half-closes, and returns all the output.
func exchange(t *testing.T, address, input string) string {
	conn := cmdtest.Dial(t, address)
	go func() {
		_, _ = io.WriteString(conn, input) // a failure shows as missing output
		_ = conn.CloseWrite()
	}()
	output, err := io.ReadAll(conn)
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func TestCommands(t *testing.T) {
	address := serve(t)
	for input, want := range map[string]string{
		"PING\r\n\r\n  ping  hi \n":                                    "+PONG\r\n$2\r\nhi\r\n",
		"set a 1\nSet b x\nmget a none b\ndel a b none a\nget a\n":     "+OK\r\n+OK\r\n*3\r\n$1\r\n1\r\n$-1\r\n$1\r\nx\r\n:2\r\n$-1\r\n",
		"incr n\nexpire n 99999999999999\nincr n\nexpire n 0\nget n\n": ":1\r\n:1\r\n:2\r\n:1\r\n$-1\r\n",
		"set z 01\nincr z\nexpire z x\nexpire none 1\n":                "+OK\r\n" + strings.Repeat("-ERR value is not an integer or out of range\r\n", 2) + ":0\r\n",
		"set m 9223372036854775807\nincr m\n":                          "+OK\r\n-ERR increment would overflow\r\n",
		request("set", "", "") + request("get", "") + "*0\r\n":         "+OK\r\n$0\r\n\r\n",
		request("a\r\n+OK") + "get none\nquit\nping\n":                 "-ERR unknown command \"a\\r\\n+OK\", or not with 0 arguments\r\n$-1\r\n+OK\r\n",
		"get none\n*1\r\n$99999999\r\n":                                "$-1\r\n-ERR Protocol error: " + errTooLarge.Error() + "\r\n",
		"*1\r\n$4\r\npingping":                                         "-ERR Protocol error: " + errEnd.Error() + "\r\n",
	} {
		if got := exchange(t, address, input); got != want {
			t.Errorf("%q gave %q, want %q", input, got, want)
		}
	}
}

func TestLargeValues(t *testing.T) {
	address := serve(t)
	for _, size := range []int{largeValue - 1, largeValue, 100_000, maxRequest - 100} {
		value := strings.Repeat("0123456789\r\n", size/12+1)[:size]
		set := request("set", "k", value)
		for input, want := range map[string]string{
			set + request("echo", value) + "get k\n": "+OK\r\n" + bulkText(value) + bulkText(value),
			set[:len(set)-2] + "\n\nping\n":          "-ERR Protocol error: " + errEnd.Error() + "\r\n",
			"ping\n" + set[:len(set)-1]:              "+PONG\r\n",
		} {
			if got := exchange(t, address, input); got != want {
				t.Errorf("size %d: got %d bytes, %.40q, want %d, %.40q", size, len(got), got, len(want), want)
			}
		}
	}
}

func TestExpiry(t *testing.T) {
	address, began := serve(t), time.Now()
	exchange(t, address, "set kept 1\nexpire kept 1\nset kept 2\nset brief 1\nexpire brief 1\n")
	for exchange(t, address, "get brief\n") != "$-1\r\n" {
		if time.Sleep(50 * time.Millisecond); time.Since(began) > 30*time.Second {
			t.Fatal("the key never expired")
		}
	}
	if got := exchange(t, address, "get kept\n"); got != "$1\r\n2\r\n" || time.Since(began) < time.Second {
		t.Errorf("after %v, a key that was set again is %q", time.Since(began), got)
	}
}

func TestPipelineAcrossShardsMatchesAMap(t *testing.T) {
	random, model := rand.New(rand.NewPCG(5, 5)), map[string]string{}
	var input, want strings.Builder
	key := func() string { return strconv.Itoa(random.IntN(40)) }
	value := func(key string) string {
		if value, ok := model[key]; ok {
			return bulkText(value)
		}
		return "$-1\r\n"
	}
	for i := range 20_000 {
		switch a, b := key(), key(); random.IntN(4) {
		case 0:
			model[a] = strings.Repeat(strconv.Itoa(i), 1+random.IntN(100)/99*20_000)
			input.WriteString(request("SET", a, model[a]))
			want.WriteString("+OK\r\n")
		case 1:
			input.WriteString(request("GET", a))
			want.WriteString(value(a))
		case 2:
			input.WriteString(request("MGET", a, b))
			want.WriteString("*2\r\n" + value(a) + value(b))
		default:
			before := len(model)
			delete(model, a)
			delete(model, b)
			input.WriteString(request("DEL", a, b))
			fmt.Fprintf(&want, ":%d\r\n", before-len(model))
		}
	}
	if got := exchange(t, serve(t), input.String()); got != want.String() {
		t.Errorf("got %d bytes that differ from the %d wanted", len(got), want.Len())
	}
}

func TestRedisTools(t *testing.T) {
	host, port, _ := net.SplitHostPort(serve(t))
	run := func(tool, args string) string {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
		output, err := exec.CommandContext(t.Context(), tool, append([]string{"-h", host, "-p", port}, strings.Fields(args)...)...).CombinedOutput()
		if err != nil || bytes.Contains(output, []byte("WARNING")) {
			t.Fatalf("%s %s: %v\n%s", tool, args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	run("redis-benchmark", "-q -n 2000 -c 5 -P 8 -t ping,set,get,incr")
	if got := run("redis-cli", "get counter:__rand_int__"); len(got) != 4 || got < "2000" {
		t.Errorf("2,000 increments left %q", got)
	}
}

// The parser must find the same requests however its input is cut, and each must survive being written out again.
func FuzzParser(f *testing.F) {
	for _, seed := range []string{request("SET", "a", "\r\n") + "get a\n", "*0\r\n*1\r\n$1\r\nab", "*-1\r\n", "*2\r\n$8388608\r\n", "\"\n"} {
		f.Add([]byte(seed), uint8(0))
	}
	read := func(input []byte, piece int) (requests [][]string, err error) {
		var p parser
		for have := 0; have < len(input); {
			have = min(have+piece, len(input))
			for used := 1; used > 0 && have > 0; input, have = input[used:], have-used {
				var words [][]byte
				if words, used, err = p.parse(input[:have]); err != nil {
					return requests, err
				} else if used > 0 {
					requests = append(requests, nil)
					for _, word := range words {
						requests[len(requests)-1] = append(requests[len(requests)-1], string(word))
					}
				}
			}
		}
		return requests, nil
	}
	show := func(requests [][]string, err error) string { return fmt.Sprintf("%q %v", requests, err) }
	f.Fuzz(func(t *testing.T, input []byte, piece uint8) {
		requests, err := read(input, len(input))
		if whole, cut := show(requests, err), show(read(input, int(piece)+1)); whole != cut {
			t.Fatalf("whole: %s\nin pieces: %s", whole, cut)
		}
		var again []byte
		for _, words := range requests {
			again = append(again, request(words...)...)
		}
		if got := show(read(again, len(again))); got != show(requests, nil) {
			t.Fatalf("%q came back as %s", requests, got)
		}
	})
}
