package pool_test

import (
	"context"
	"fmt"

	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

func ExamplePool() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	reports, err := pool.New(pool.Options{Size: 1}) // so that they cannot crowd out file reads
	if err != nil {
		panic(err)
	}
	defer reports.Close()
	render := func(context.Context) (string, error) { return "report", nil }
	requests.WorkOn(context.Background(), l, reports, render, func(text string, err error) { fmt.Println(text, err) })
	fmt.Println(l.Run(), reports.Stats().Total().Completed)
	// Output:
	// report <nil>
	// <nil> 1
}
