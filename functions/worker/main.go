// Command worker is the Lambda function that turns deliveries into result files and events.
package main

import (
	"github.com/scrapehook/scrapehook/internal/collect"
	"github.com/scrapehook/scrapehook/internal/function"
)

func main() { function.Start(collect.New) }
