// Package words puts figures into sentences.
package words

import (
	"fmt"
	"strings"
)

// Count returns a number with its noun, as in "1 batch" or "2 batches".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		noun += "e"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
