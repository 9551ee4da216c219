package run

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/weburl"
)

// An entry is a row of a run's stored list.
type entry struct {
	Row
	// Number is that of its URL, which rows can share. Without one, Problem says why.
	Number  *int   `json:"n,omitzero"`
	Problem string `json:"problem,omitzero"`
}

// A target is a URL to pay for, as it is sent. A round's list has one on each line.
type target struct {
	Number int    `json:"n"`
	URL    string `json:"url"`
	Rows   int    `json:"rows"` // that share it
}

// maxTargetBytes bounds a target's line.
const maxTargetBytes = weburl.MaxBytes + 64

// survey checks a list, numbers its URLs, and fills in what the request says of it.
// It returns how many rows share each URL.
func survey(r *ledger.RunRequest, rows iter.Seq2[Row, error], keep func(entry) error) (shares []int, _ error) {
	numbers, hash, size := map[[sha256.Size]byte]int{}, sha256.New(), 0
	r.Rows, r.Invalid = 0, 0
	for row, err := range rows {
		var input map[string]*string
		switch size += len(row.URL) + len(row.Input); {
		case err != nil:
			return nil, fmt.Errorf("rows[%d]: %w", r.Rows, err)
		case r.Rows == MaxRows:
			return nil, fmt.Errorf("rows: a run takes at most %d", MaxRows)
		case size > maxListBytes:
			return nil, fmt.Errorf("rows: a run takes at most %d MiB", maxListBytes>>20)
		case len(row.URL)+len(row.Input) > maxRowBytes:
			return nil, fmt.Errorf("rows[%d] is larger than %d KiB", r.Rows, maxRowBytes>>10)
		case row.Input != nil && (strictly(row.Input, &input) != nil || slices.Contains(slices.Collect(maps.Values(input)), nil)):
			return nil, fmt.Errorf("rows[%d].input must be an object whose values are all text", r.Rows)
		case len(input) == 0:
			row.Input = nil
		}
		fmt.Fprintf(hash, "%q%s\n", row.URL, canonical(row.Input))

		e := entry{Row: row}
		address, err := weburl.Encode(row.URL, r.AddHTTPS)
		switch {
		case err != nil && !r.SkipBad:
			return nil, fmt.Errorf("rows[%d].url %.100q %w", r.Rows, row.URL, err)
		case err != nil:
			e.Problem, r.Invalid = "the URL "+err.Error(), r.Invalid+1
		default:
			key := sha256.Sum256([]byte(address))
			if _, seen := numbers[key]; !seen {
				numbers[key], shares = len(shares), append(shares, 0)
			}
			e.Number = new(numbers[key])
			shares[*e.Number]++
		}
		if r.Rows++; keep != nil {
			if err := keep(e); err != nil {
				return nil, err
			}
		}
	}
	r.List, r.URLs = hex.EncodeToString(hash.Sum(nil)), len(shares)
	switch {
	case r.URLs == 0:
		return nil, errors.New("rows: there is no URL to send")
	case r.MaxCredits != nil && price(*r, r.URLs) > *r.MaxCredits:
		return nil, fmt.Errorf("maxCredits is %d, and the list costs %d", *r.MaxCredits, price(*r, r.URLs))
	}
	return shares, nil
}

// URLs checks the rows of a request as the stack would, and returns how many URLs there are to pay for.
func (s Start) URLs() (int, error) {
	r := s.request()
	_, err := survey(&r, inline(s.Rows), nil)
	return r.URLs, err
}

func inline(rows []Row) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// uploaded reads a list that a user has put in the bucket.
func uploaded(file io.Reader) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		for lines.Buffer(nil, 8*maxRowBytes); lines.Scan(); { // escapes can make a line longer than its row
			var row Row
			if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
				if err := strictly(line, &row); !yield(row, err) {
					return
				}
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Row{}, fmt.Errorf("it is larger than %d KiB: give one row on each line", maxRowBytes>>10))
		} else if err != nil {
			yield(Row{}, err)
		}
	}
}

// writeTargets lists each URL of a stored list once, in the order of first appearance.
func writeTargets(list io.Reader, addHTTPS bool, shares []int, to *archive.Spool) error {
	next := 0
	for e, err := range loose.Lines[entry](list) {
		if err == nil && e.Number != nil && *e.Number == next {
			address, _ := weburl.Encode(e.URL, addHTTPS) // it has a number, so it is valid
			err = to.Add(target{next, address, shares[next]})
			next++
		}
		if err != nil {
			return err
		}
	}
	return nil
}
