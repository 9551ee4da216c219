// Command sweeper is the Lambda function that wakes the worker for whatever is due.
package main

import (
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/service/sweep"
)

func main() {
	function.Start(func(env *function.Env) (lambda.Handler, error) {
		return sweep.New(env, time.Minute) // the schedule in template.yaml
	})
}
