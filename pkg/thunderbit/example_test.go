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
	for row, err := range client.Rows(ctx, thunderbit.Notification{Job: job, JobType: thunderbit.Distill}) {
		if err != nil {
			fmt.Println(err) // the rows so far are not the whole job
			return
		}
		fmt.Println(*row.URL, row.OK)
	}
	// Output:
	// https://example.com true
	// https://gone.invalid false
}
