package thunderbit_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/scrapehook/scrapehook/pkg/thunderbit"
	"github.com/scrapehook/scrapehook/pkg/thunderbit/thunderbittest"
)

func ExampleParseNotification() {
	n, err := thunderbit.ParseNotification([]byte(`{"id":"batch_1","jobType":"batch_distill","status":"completed","total":2}`))
	fmt.Println(n.ID, n.Status, *n.Total, err)
	// Output: batch_1 COMPLETED 2 <nil>
}

// Submit a batch to the simulator and read its rows.
func ExampleClient() {
	simulator := thunderbittest.New(thunderbittest.Config{})
	defer simulator.Close()
	server := httptest.NewServer(simulator)
	defer server.Close()

	ctx := context.Background()
	client := &thunderbit.Client{APIKey: thunderbittest.APIKey, BaseURL: server.URL}
	job, err := client.Submit(ctx, thunderbit.Batch{
		Type: thunderbit.Distill,
		URLs: []string{"https://example.com", "https://gone.invalid"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	page, err := client.ReadPage(ctx, thunderbit.PageRequest{Type: thunderbit.Distill, ID: job.ID},
		func(_ thunderbit.Job, row thunderbit.Row) error {
			fmt.Println(*row.URL, row.OK)
			return nil
		})
	fmt.Println(page.Job.Status, err)
	// Output:
	// https://example.com true
	// https://gone.invalid false
	// COMPLETED <nil>
}
