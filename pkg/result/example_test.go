package result_test

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/scrapehook/scrapehook/pkg/result"
)

func ExampleRows() {
	file := strings.NewReader(`{"index":0,"url":"https://a.example","ok":true,"markdown":"# A"}
{"index":1,"url":"https://b.example","ok":false,"error":{"code":"SCRAPE_TIMEOUT","message":"too slow"}}
`)
	for row, err := range result.Rows(file) {
		switch {
		case err != nil:
			log.Fatal(err)
		case row.OK:
			fmt.Println(*row.URL, *row.Markdown)
		default:
			fmt.Println(*row.URL, row.Error.Code)
		}
	}
	// Output:
	// https://a.example # A
	// https://b.example SCRAPE_TIMEOUT
}

func ExampleEvent() {
	detail := `{"version":1,"jobId":"batch_1","total":50,"succeeded":49,"failed":1,
		"results":{"bucket":"b","key":"results/thunderbit/batch_distill/dt=2026-04-26/batch_1.jsonl"}}`
	var event result.Event
	if err := json.Unmarshal([]byte(detail), &event); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d of %d in %s\n", event.Succeeded, event.Total, event.Results.Key)
	// Output: 49 of 50 in results/thunderbit/batch_distill/dt=2026-04-26/batch_1.jsonl
}
