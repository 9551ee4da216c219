// Command worker is the Lambda function that turns deliveries into result files and events.
package main

import (
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/service/collect"
)

func main() { function.Start(collect.New) }
