// Package result holds what scrapehook hands to your code: the [Event] on
// EventBridge, and the [Row]s of the file that it points to.
//
// A run has a [RunEvent], a [Manifest] and [RunRow]s. The JSON Schemas beside this
// file describe all five for other languages. Later releases may add fields.
package result

import (
	"encoding/json"
	"io"
	"iter"
	"time"

	"github.com/scrapehook/scrapehook/internal/loose"
)

// A Row is one line of a result file: the outcome for one URL.
type Row struct {
	Provider string `json:"provider"`
	JobID    string `json:"jobId"`
	JobType  string `json:"jobType"`
	Run      string `json:"run,omitempty"`
	// CompletedAt is the provider's time or, if it gave none, that of receipt.
	CompletedAt time.Time `json:"completedAt"`
	Index       int       `json:"index"`
	URL         *string   `json:"url"`
	OK          bool      `json:"ok"`
	Markdown    *string   `json:"markdown,omitzero"`
	// Data is the provider's JSON with its numbers untouched: a list of records
	// for batch_extract, an object for article and product.
	Data  json.RawMessage `json:"data,omitzero"`
	Error *Error          `json:"error,omitzero"`
	// Extra holds every field of the provider's that has no place above.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// An Error says why a row, an attempt or a job failed, or why a job was parked.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// The codes that scrapehook itself gives to a row. All others are the provider's.
const (
	// CodeNotFinished marks a row that a failed or cancelled job never reached.
	CodeNotFinished = "NOT_FINISHED"
	// CodeNotReturned marks a row that the provider left out.
	CodeNotReturned = "NOT_RETURNED"
	// CodeNoContent marks a row that the provider called a success, with nothing in it.
	CodeNoContent = "NO_CONTENT"
	// CodeUnknown stands in where the provider gave no code.
	CodeUnknown = "UNKNOWN"
)

// Rows reads a result file one row at a time. Unlike a bufio.Scanner, it has no
// limit on the length of a line. The sequence ends after its first error.
func Rows(file io.Reader) iter.Seq2[Row, error] { return loose.Lines[Row](file) }
