// Package textfile reads what a user has saved or piped.
package textfile

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxMiB = 32

// Read returns the bytes as they are or, after a byte-order mark, as UTF-8.
func Read(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxMiB<<20+1))
	if len(text) > maxMiB<<20 {
		return nil, fmt.Errorf("it is larger than %d MiB", maxMiB)
	}
	return text, err
}
