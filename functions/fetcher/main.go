// Command fetcher is the Lambda function for all that calls a provider.
package main

import (
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/service/worker"
)

func main() { function.Start(worker.NewFetcher) }
