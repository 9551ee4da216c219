package function

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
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
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(client), config.WithRetryer(Retryer))
	cfg.HTTPClient = oneWrite{cfg.HTTPClient} // afterwards, since loading applies AWS_CA_BUNDLE only to its own type
	return cfg, err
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

// oneWrite sends a small request's headers and body together. net/http does so
// only for a body that it can see is in memory, and the SDK's wrapper hides that.
// The SDK applies its optional timeouts, such as those of AWS_DEFAULTS_MODE, only
// to its own client type, so any that we want must be set in loadAWS.
type oneWrite struct{ aws.HTTPClient }

func (c oneWrite) Do(req *http.Request) (*http.Response, error) {
	const writeBuffer = 4 << 10 // net/http's; a longer body takes more writes anyway
	if req.Body != nil && 0 < req.ContentLength && req.ContentLength < writeBuffer {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, fmt.Errorf("read request body: %w", err)
		}
		small := *req // the SDK closes the original body
		small.Body = io.NopCloser(bytes.NewReader(body))
		req = &small
	}
	return c.HTTPClient.Do(req)
}
