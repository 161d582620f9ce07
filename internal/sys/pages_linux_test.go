package sys_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/gyre/gyre/internal/sys"
)

func TestDiscardPagesStaysWithinItsSlice(t *testing.T) {
	page := os.Getpagesize()
	for _, from := range []int{0, 1, page - 1, page} {
		for _, size := range []int{0, 1, page - 1, page, 2*page - 1, 3 * page} {
			all := bytes.Repeat([]byte{1}, 16*page)
			sys.DiscardPages(all[from:][:size])
			inside, total := bytes.Count(all[from:][:size], []byte{0}), bytes.Count(all, []byte{0})
			if inside != total || inside%page != 0 || size-inside > 2*(page-1) {
				t.Errorf("of %d bytes from %d, %d were zeroed, and %d outside", size, from, inside, total-inside)
			}
		}
	}
}
