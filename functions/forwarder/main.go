// Command forwarder is the Lambda function that posts each event to an HTTP service.
package main

import (
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/service/forward"
)

func main() { function.Start(forward.New) }
