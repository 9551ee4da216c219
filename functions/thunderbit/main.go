// Command thunderbit is the Lambda function behind POST /webhooks/thunderbit.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/provider/thunderbit"
	"github.com/scrapehook/scrapehook/internal/service/receive"
)

func main() {
	function.Start(func(env *function.Env) (lambda.Handler, error) {
		return receive.New(env, thunderbit.Provider)
	})
}
