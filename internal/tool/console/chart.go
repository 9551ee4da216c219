package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/pkg/result"
)

const chartColumns = 30

// kinds are the outcomes that the chart tells apart, from the bottom of a bar up.
var kinds = []string{"completed", "failed", "open", "parked"}

// A chart is stacked bars of jobs by time of receipt, in a box 100 high and 10 wide for each column.
type chart struct {
	From, To time.Time
	Jobs     int
	Totals   map[string]int // by kind
	Bars     []bar
}

type bar struct {
	Kind, Title string
	X           int
	Y, Height   float64
}

func kind(job ledger.Summary) string {
	switch {
	case job.State.Open():
		return "open"
	case job.State == ledger.Parked:
		return "parked"
	case job.State == ledger.Delivered && stack.DetailType(job) == result.JobCompleted:
		return "completed"
	}
	return "failed"
}

// newChart takes jobs newest first.
func newChart(jobs []ledger.Summary) (c chart) {
	if len(jobs) == 0 {
		return c
	}
	newest, step := jobs[0].ReceivedAt, time.Minute
	for span := newest.Sub(jobs[len(jobs)-1].ReceivedAt); step*(chartColumns-1) < span; {
		step *= 2
	}
	c.To = newest.Truncate(step).Add(step)
	c.From, c.Jobs, c.Totals = c.To.Add(-chartColumns*step), len(jobs), map[string]int{}

	var counts [chartColumns][4]int
	var sums [chartColumns]int
	for _, job := range jobs {
		column := min(max(job.ReceivedAt.Sub(c.From)/step, 0), chartColumns-1)
		counts[column][slices.Index(kinds, kind(job))]++
		sums[column]++
		c.Totals[kind(job)]++
	}
	for column, counted := range counts {
		top, at := 100.0, c.From.Add(time.Duration(column)*step)
		for i, n := range counted {
			if height := 100 * float64(n) / float64(slices.Max(sums[:])); n > 0 {
				top -= height
				c.Bars = append(c.Bars, bar{kinds[i], fmt.Sprintf("%d %s, from %s", n, kinds[i], at.UTC().Format(time.DateTime)), column*10 + 1, top, height})
			}
		}
	}
	return c
}

// Kinds is for the legend.
func (chart) Kinds() []string { return kinds }
