// Command worker is the Lambda function for quick work: it records tracked jobs, and delivers results that need no fetch.
package main

import (
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/service/worker"
)

func main() { function.Start(worker.NewQuick) }
