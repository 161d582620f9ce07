// Command gyre runs Gyre's demonstration servers and benchmarks, and shows what Gyre would
// choose on this machine. See docs/command.md.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/gyre/gyre/bench"
	"github.com/gyre/gyre/internal/cli"
)

// commands has a line for each subcommand, whose code is in the file of its name.
var commands = []struct {
	name, about string
	run         func(args []string) error
}{
	{"serve", "serve HTTP, HTTPS and WebSocket, with a live page of the loops' health", serve},
	{"echo", "serve TCP, sending back whatever arrives", echo},
	{"bench", "measure Gyre beside the standard library", func(args []string) error { bench.Main(args); return nil }},
	{"info", "show the version, and the back end, loops and limits that a program gets here", info},
}

func main() {
	if len(os.Args) < 2 {
		cli.Exit("gyre", cli.Usagef(`no command given; see "gyre help"`))
	}
	name, args := strings.ToLower(strings.TrimSpace(os.Args[1])), os.Args[2:]
	if word := strings.TrimLeft(name, "-"); word == "help" || word == "h" {
		if len(args) == 0 {
			printHelp()
			return
		}
		name, args = strings.ToLower(args[0]), []string{"--help"}
	}
	for _, c := range commands {
		if c.name == name {
			cli.Exit("gyre "+name, c.run(args))
		}
	}
	cli.Exit("gyre", cli.Usagef(`unknown command %q; see "gyre help"`, name))
}

func printHelp() {
	fmt.Print("Usage: gyre COMMAND [flags]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Printf("  %-6s %s\n", c.name, c.about)
	}
	fmt.Print("\n\"gyre help COMMAND\" lists a command's flags.\n")
}
