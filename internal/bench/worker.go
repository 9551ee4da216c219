//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/scrapehook/scrapehook/internal/loose"
)

func measureWorker(aws *standIn, worker program) []target {
	const line = `A line of a \"scraped\" page, with <b>markup</b> & an é.\n`
	collect := func(rows, mb int) (time.Duration, float64) {
		aws.row.Store(new([]byte(`"` + strings.Repeat(line, mb*1e6/len(line)) + `"`)))
		var times []time.Duration
		var peak float64
		for range 3 {
			aws.items.Clear()
			p, stored, published := start(worker, aws), aws.stored.Load(), aws.events.Load()
			times = append(times, p.invoke(must(loose.Marshal(events.SQSEvent{Records: []events.SQSMessage{{
				Body: fmt.Sprintf(`{"track":{"provider":"thunderbit","jobType":"batch_distill","id":"%d","checkAfterSeconds":0}}`, rows),
			}}})), `"batchItemFailures":[]`))
			if aws.stored.Load()-stored < int64(rows*mb)*1e6 || aws.events.Load() != published+1 {
				panic("the worker did not deliver: see its log in " + folder)
			}
			peak = max(peak, p.peakMB())
			p.stop()
		}
		fmt.Printf("The worker, %d rows of %d MB: %.1f s, peak %.1f MB\n", rows, mb, quantile(times, 0.5).Seconds(), peak)
		return quantile(times, 0.5), peak
	}
	shortTime, shortPeak := collect(10, 10)
	longTime, longPeak := collect(100, 10)
	collect(5, 67) // the largest that it takes, which sets its memory
	return []target{
		{"worker, peak MB", longPeak, 150},
		{"worker, time for 100 rows over that for 10", float64(longTime) / float64(shortTime), 12},
		{"worker, memory for 100 rows over that for 10", longPeak / shortPeak, 1.25},
	}
}
