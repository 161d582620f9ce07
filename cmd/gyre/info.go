package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/gyre/gyre/internal/cli"
	"github.com/gyre/gyre/internal/procinfo"
	"github.com/gyre/gyre/pool"
)

var yesOrNo = map[bool]string{true: "yes", false: "no"}

func info(args []string) error {
	var flags flag.FlagSet
	opts := groupFlags(&flags)
	if err := cli.ParseFlags(&flags, args, "Usage: gyre info [flags]\n\nShows what a Gyre program gets on this machine, with this environment."); err != nil {
		return err
	}
	plan, err := opts.Plan()
	if err != nil {
		return err
	}
	show := func(name string, value any) { fmt.Printf("%-18s %v\n", name+":", value) }
	if build, ok := debug.ReadBuildInfo(); ok {
		show("version", build.Main.Version)
	}
	show("system", fmt.Sprintf("%s/%s, %s", runtime.GOOS, runtime.GOARCH, runtime.Version()))
	show("back end", fmt.Sprintf("%s (%s)", plan.Backend, plan.Reason))
	show("loops", plan.Loops)
	show("pinned to CPUs", yesOrNo[plan.Pinned])
	show("poll before sleep", yesOrNo[plan.Spins])
	if limit := procinfo.DescriptorLimit(); limit > 0 {
		show("descriptor limit", limit)
	} else {
		show("descriptor limit", "none")
	}
	size, err := pool.SizeFromEnv()
	if err != nil {
		return err
	}
	show("pool size", size)
	return nil
}
