package function

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
)

func loadAWS() (aws.Config, error) {
	// sam local hands a function the user's real credentials.
	if os.Getenv("AWS_SAM_LOCAL") != "" && os.Getenv("AWS_ENDPOINT_URL") == "" {
		return aws.Config{}, errors.New("sam local would reach real AWS: pass --env-vars as docs/local.md shows, or use make invoke")
	}
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = 15 * time.Second // the SDK sets none, and a hung call would use up the invocation
	})
	return config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(client), config.WithRetryer(Retryer))
}

// Retryer makes the SDK's three tries quick ones. Its default pauses of whole
// seconds would use up a receiver's deadline; longer waits are the sweeper's work.
func Retryer() aws.Retryer {
	const retryPause = 40 * time.Millisecond
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return rand.N(retryPause << attempt), nil
		})
		o.RateLimiter = ratelimit.None
	})
}
