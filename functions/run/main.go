// Command run is the Lambda function that starts, shows, cancels and retries runs.
package main

import (
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/service/run"
)

func main() { function.Start(run.NewAPI) }
