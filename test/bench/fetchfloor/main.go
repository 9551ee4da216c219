// Command fetchfloor is the least that a fetcher could do: read, hash, spool and put the same bytes, with no parsing.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true })
	lambda.Start(func(ctx context.Context) (events.SQSEventResponse, error) {
		return events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}, copyJob(ctx, client)
	})
}

func copyJob(ctx context.Context, client *s3.Client) error {
	resp, err := http.Get(os.Getenv("THUNDERBIT_URL") + "/batch/distill/100")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	spool, err := os.CreateTemp("", "floor")
	if err != nil {
		return err
	}
	defer spool.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(spool, hash), resp.Body)
	if err := errors.Join(err, os.Remove(spool.Name())); err != nil {
		return err
	}
	_, err = client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: new("bucket"), Key: new("key"), Body: io.NewSectionReader(spool, 0, size), ChecksumSHA256: new(base64.StdEncoding.EncodeToString(hash.Sum(nil))),
	})
	return err
}
