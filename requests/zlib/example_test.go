package zlib_test

import (
	"fmt"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests/zlib"
)

func ExampleCompress() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	zlib.Compress(l, zlib.Gzip, []byte("hello"), func(packed []byte, err error) {
		if err != nil {
			panic(err)
		}
		zlib.Decompress(l, zlib.Gzip, packed, func(data []byte, err error) { fmt.Println(string(data), err) })
	})
	fmt.Println(l.Run())
	// Output:
	// hello <nil>
	// <nil>
}

func ExampleStream() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	pack, unpack := zlib.NewCompressor(l, zlib.Gzip), zlib.NewDecompressor(l, zlib.Gzip)
	handles.Copy(unpack, pack, func(error) { unpack.CloseWrite() })
	unpack.OnData(func(b []byte) int { fmt.Print(string(b)); return len(b) })
	fmt.Fprintln(pack, "hello")
	pack.CloseWrite()
	fmt.Println(l.Run())
	// Output:
	// hello
	// <nil>
}
