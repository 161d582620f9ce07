//go:build unix

package handles_test

import (
	"fmt"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

func ExampleOutput_throughAChild() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	upper := handles.Command{Name: "tr", Args: []string{"a-z", "A-Z"}}
	_, err = handles.Output(l, upper, []byte("hello"), func(stdout, _ []byte, err error) { fmt.Println(string(stdout), err) })
	if err != nil {
		panic(err)
	}
	fmt.Println(l.Run())
	// Output:
	// HELLO <nil>
	// <nil>
}
