// Command natsbench compares the message rate of actors over NATS with that of bare nats.go and the same codec.
//
// It embeds a server on loopback and starts one, two and then four processes in a ring. Each sends to the next (a lone
// one to itself) and counts what it gets from the one before. A run fails if a message is lost or out of order.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/gyre/gyre/contrib/internal/broker"
	"github.com/gyre/gyre/internal/procinfo"
)

const jobVariable = "GYRE_NATSBENCH_JOB"

// job tells a process its part.
type job struct {
	URL, Pattern, Profiles string
	Bare                   bool
	Stamped                bool // nats.go sends a reply subject with each message, as Gyre does
	Index, Of, Size, Each  int
}

func main() {
	log.SetFlags(0)
	if text := os.Getenv(jobVariable); text != "" {
		var j job
		check(json.Unmarshal([]byte(text), &j))
		j.play()
		return
	}
	rounds := flag.Int("rounds", 3, "runs of each contender, taken in turn; the median is shown")
	scale := flag.Float64("scale", 1, "share of the messages to send, at most 1: more would overflow a receiver")
	only := flag.String("pattern", "", "only this pattern: send, topic or ask")
	profiles := flag.String("profiles", "", "`directory` for CPU profiles of the first process; they spoil the rates")
	flag.Parse()
	if *rounds < 1 || !(*scale > 0 && *scale <= 1) || !slices.Contains([]string{"", "send", "topic", "ask"}, *only) {
		flag.Usage()
		os.Exit(2)
	}
	server, err := broker.Start(broker.Options{})
	check(err)
	defer server.Shutdown()

	fmt.Printf("%d cores; JSON; medians of %d; CPU is for each message received, with Gyre\n\n", runtime.NumCPU(), *rounds)
	fmt.Println("| Pattern | Text, bytes | Processes | nats.go, msg/s | Gyre, msg/s | Ratio | Ratio if nats.go sends a reply subject too | Nodes' CPU, µs | Server's CPU, µs |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	for _, load := range []struct {
		pattern        string
		size, messages int
	}{{"send", 64, 200_000}, {"send", 4096, 15_000}, {"topic", 64, 200_000}, {"ask", 64, 40_000}} {
		if *only != "" && *only != load.pattern {
			continue
		}
		for _, processes := range []int{1, 2, 4} {
			j := job{URL: server.ClientURL(), Pattern: load.pattern, Profiles: *profiles, Of: processes, Size: load.size}
			j.Each = max(int(float64(load.messages)**scale)/processes/j.copies(), 1)
			var bare, stamped, gyre []result
			for range *rounds {
				j.Bare = true
				bare = append(bare, j.run())
				if j.Stamped = true; j.Pattern == "ask" { // it has one already
					stamped = bare
				} else {
					stamped = append(stamped, j.run())
				}
				j.Bare, j.Stamped = false, false
				gyre = append(gyre, j.run())
			}
			b, g := median(bare), median(gyre)
			fmt.Printf("| %s | %d | %d | %.0f | %.0f | %.2f | %.2f | %.2f | %.2f |\n", j.Pattern, j.Size, j.Of, b.rate, g.rate,
				g.rate/b.rate, g.rate/median(stamped).rate, g.nodeCPU, g.serverCPU)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// copies is how many processes get each message.
func (j job) copies() int {
	if j.Pattern == "topic" {
		return j.Of
	}
	return 1
}

type result struct{ rate, nodeCPU, serverCPU float64 }

func median(results []result) result {
	slices.SortFunc(results, func(a, b result) int { return int(a.rate - b.rate) })
	return results[len(results)/2]
}

// run starts the processes. Each prints its CPU time when it is ready, starts at a line of input,
// prints it again when it has all its messages, and exits when its input ends.
func (j job) run() result {
	self, err := os.Executable()
	check(err)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var inputs []io.Writer
	var outputs []*bufio.Reader
	for j.Index = 0; j.Index < j.Of; j.Index++ {
		text, err := json.Marshal(j)
		check(err)
		cmd := exec.CommandContext(ctx, self)
		cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(text)), os.Stderr
		in, err := cmd.StdinPipe()
		check(err)
		out, err := cmd.StdoutPipe()
		check(err)
		check(cmd.Start())
		defer func() {
			in.Close()
			check(cmd.Wait())
		}()
		inputs, outputs = append(inputs, in), append(outputs, bufio.NewReader(out))
	}
	nodesCPU := func() (sum time.Duration) {
		for _, out := range outputs {
			var used time.Duration
			if _, err := fmt.Fscanln(out, &used); err != nil {
				log.Fatalf("%+v did not finish: %v", j, err)
			}
			sum += used
		}
		return sum
	}
	nodesBefore := nodesCPU()
	serverBefore, began := cpuTime(), time.Now()
	for _, in := range inputs {
		fmt.Fprintln(in)
	}
	nodes := nodesCPU() - nodesBefore
	received := float64(j.Each * j.Of * j.copies())
	return result{received / time.Since(began).Seconds(), nodes.Seconds() * 1e6 / received, (cpuTime() - serverBefore).Seconds() * 1e6 / received}
}

func cpuTime() time.Duration {
	usage, err := procinfo.Read()
	check(err)
	return usage.CPU
}
