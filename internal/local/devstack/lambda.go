package devstack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/scrapehook/scrapehook/internal/aws/function"
)

// pollPause is between empty polls. Kumo's long poll would sleep through the end of a delay.
const pollPause = 50 * time.Millisecond

// A runtime gives a handler what Lambda would: a request id, a timeout, and a life after a panic.
type runtime struct {
	handler lambda.Handler
	timeout time.Duration
	log     *slog.Logger
}

func (s *Server) function(id string, env function.Env) (lambda.Handler, error) {
	timeout, err := time.ParseDuration(s.Template.String("Resources."+id+".Properties.Timeout") + "s")
	if err != nil {
		return nil, fmt.Errorf("timeout of %s: %w", id, err)
	}
	log := s.cfg.Log
	if id == Sweeper { // it has two lines for every sweep, which would bury the rest
		log = slog.DiscardHandler
	}
	handler, err := s.Handler(id, env, log, s.cfg.SweepEvery)
	return runtime{handler, timeout, slog.New(s.cfg.Log).With("function", id)}, err
}

func (r runtime) Invoke(ctx context.Context, event []byte) (_ []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			r.log.Error("crashed", "error", err, "trace", string(debug.Stack()))
		}
	}()
	return r.handler.Invoke(lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: rand.Text()[:8]}), event)
}

// schedule is the sweeper's EventBridge rule.
func (s *Server) schedule(ctx context.Context, sweeper lambda.Handler) {
	ticks := time.Tick(s.cfg.SweepEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if _, err := sweeper.Invoke(ctx, []byte("{}")); err != nil && ctx.Err() == nil {
				slog.New(s.cfg.Log).Error("sweep failed", "error", err)
			}
		}
	}
}

// poll is the worker's event source.
func (s *Server) poll(ctx context.Context, cfg aws.Config, worker lambda.Handler) {
	client, queue := sqs.NewFromConfig(cfg), new(s.Template.Values["Queue"])
	for ctx.Err() == nil {
		out, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: queue, MaxNumberOfMessages: 1,
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		})
		if err != nil || len(out.Messages) == 0 {
			time.Sleep(pollPause)
			continue
		}
		m := out.Messages[0]
		if Deliver(ctx, worker, events.SQSMessage{MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Attributes: m.Attributes}) {
			_, _ = client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: queue, ReceiptHandle: m.ReceiptHandle}) // a repeat is harmless
		}
	}
}

// Deliver hands the worker a message, and reports whether Lambda would delete it.
func Deliver(ctx context.Context, worker lambda.Handler, m events.SQSMessage) bool {
	event, _ := json.Marshal(events.SQSEvent{Records: []events.SQSMessage{m}}) // plain fields always encode
	var response events.SQSEventResponse
	out, err := worker.Invoke(ctx, event)
	return err == nil && json.Unmarshal(out, &response) == nil && len(response.BatchItemFailures) == 0
}
