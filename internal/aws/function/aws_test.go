package function

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

func TestSAMLocalNeverReachesAWS(t *testing.T) {
	t.Setenv("AWS_SAM_LOCAL", "true")
	t.Setenv("AWS_ENDPOINT_URL", "")
	if _, err := loadAWS(); err == nil || !strings.Contains(err.Error(), "--env-vars") {
		t.Errorf("got %v, want a refusal to start", err)
	}
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestEachTryIsWholeAndASmallOneIsOneWrite(t *testing.T) {
	for _, size := range []int{100, 4000, 100_000} {
		value := strings.Repeat("x", size)
		var whole, writes atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"`+value+`"`) || whole.Add(1) == 1 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}))
		t.Cleanup(server.Close)
		transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return countedConn{conn, &writes}, err
		}}
		db := dynamodb.NewFromConfig(aws.Config{
			Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("local", "local", ""),
			BaseEndpoint: &server.URL, HTTPClient: oneWrite{&http.Client{Transport: transport}},
			Retryer: Retryer,
		})

		_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{
			TableName: new("table"), Item: map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: value}},
		})
		if err != nil || whole.Load() != 2 {
			t.Errorf("%d bytes: got %v after %d whole tries, want success on the second", size, err, whole.Load())
		}
		if size == 100 && writes.Load() != 2 {
			t.Errorf("two small tries took %d writes", writes.Load())
		}
	}
}
