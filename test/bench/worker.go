//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/scrapehook/scrapehook/internal/loose"
)

// A job is a size of result, and what collecting it has taken.
type job struct {
	rows, mb int
	times    []time.Duration
	peakMB   float64
}

func (j *job) collect(aws *standIn, worker program) {
	const line = `A line of a \"scraped\" page, with <b>markup</b> & an é.\n`
	aws.row.Store(new([]byte(`"` + strings.Repeat(line, j.mb*1e6/len(line)) + `"`)))
	aws.items.Clear()
	p, stored, published := start(worker, aws), aws.stored.Load(), aws.events.Load()
	defer p.stop()
	j.times = append(j.times, p.invoke(must(loose.Marshal(events.SQSEvent{Records: []events.SQSMessage{{
		Body: fmt.Sprintf(`{"track":{"provider":"thunderbit","jobType":"batch_distill","id":"%d","checkAfterSeconds":0}}`, j.rows),
	}}})), `"batchItemFailures":[]`))
	if aws.stored.Load()-stored < int64(j.rows*j.mb)*1e6 || aws.events.Load() != published+1 {
		panic("the worker did not deliver: see its log in " + folder)
	}
	j.peakMB = max(j.peakMB, p.peakMB())
}

func (j *job) seconds() float64 { return quantile(j.times, 0.5).Seconds() }

func measureWorker(aws *standIn, worker program) []target {
	short, long := &job{rows: 10, mb: 10}, &job{rows: 100, mb: 10}
	jobs := []*job{short, long, {rows: 5, mb: 67}} // the largest row that it takes sets its memory
	// They take turns, as the receivers do.
	for range 3 {
		for _, j := range jobs {
			j.collect(aws, worker)
		}
	}
	for _, j := range jobs {
		fmt.Printf("The worker, %d rows of %d MB: %.1f s, peak %.1f MB\n", j.rows, j.mb, j.seconds(), j.peakMB)
	}
	return []target{
		{"worker, peak MB", long.peakMB, 150},
		{"worker, time for 100 rows over that for 10", long.seconds() / short.seconds(), 12},
		{"worker, memory for 100 rows over that for 10", long.peakMB / short.peakMB, 1.25},
	}
}
