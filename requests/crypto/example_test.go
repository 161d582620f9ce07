package crypto_test

import (
	"crypto/sha256"
	"fmt"

	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests/crypto"
)

func ExamplePBKDF2() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	crypto.PBKDF2(l, sha256.New, []byte("passwd"), []byte("salt"), 1, 8, func(key []byte, err error) {
		fmt.Printf("%x %v\n", key, err)
	})
	fmt.Println(l.Run())
	// Output:
	// 55ac046e56e3089f <nil>
	// <nil>
}

func ExampleHasher() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	h := crypto.NewHasher(l, sha256.New, func(sum []byte, err error) { fmt.Printf("%.8x %v\n", sum, err) })
	fmt.Fprint(h, "a")
	fmt.Fprint(h, "bc")
	h.Close()
	fmt.Println(l.Run())
	// Output:
	// ba7816bf8f01cfea <nil>
	// <nil>
}
