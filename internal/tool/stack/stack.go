// Package stack is the operator's view of a deployed or local stack. The
// commands and the console both work through it.
package stack

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/smithy-go"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/bus"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/aws/secrets"
)

// The names by which an operator knows the three secrets.
const (
	APIKey           = "thunderbit-api-key"
	ThunderbitSecret = "thunderbit-webhook-secret"
	ExtentAPISecret  = "extentapi-secret"
)

// A Stack is a stack's resources, found through its outputs.
type Stack struct {
	Name, Account, Region string
	// Status is CloudFormation's.
	Status string
	// Flags choose this stack on a command line, for commands that the user is told to run.
	Flags              string
	Ledger             *ledger.Ledger
	Archive            *archive.Archive
	Bus                *bus.Bus
	Queue, DeadLetters *queue.Queue
	Secrets            map[string]*secrets.Secret
	Routes             map[string]Route // by provider
	ThunderbitURL      string

	Now func() time.Time
}

// A Route is where a provider sends its webhooks.
type Route struct {
	URL    string
	Secret string // its name in Stack.Secrets
}

// Open finds a stack through CloudFormation.
func Open(ctx context.Context, cfg aws.Config, name string) (*Stack, error) {
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set: pass --region, or set one in your profile")
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("no usable AWS credentials: sign in, or pass --profile: %w", err)
	}
	out, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch code := refusal.ErrorCode(); {
		case strings.Contains(refusal.ErrorMessage(), "does not exist"):
			return nil, fmt.Errorf("there is no stack %q in %s: check --stack, --region and --profile", name, cfg.Region)
		case strings.HasPrefix(code, "ExpiredToken") || code == "InvalidClientTokenId":
			return nil, fmt.Errorf("your AWS credentials have expired or are not valid (%s): sign in again", code)
		}
	}
	if err == nil && len(out.Stacks) == 0 {
		err = errors.New("the reply names no stack")
	}
	if err != nil {
		return nil, fmt.Errorf("describe stack %s: %w", name, err)
	}

	described, outputs := out.Stacks[0], map[string]string{}
	for _, o := range described.Outputs {
		outputs[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	s, err := New(cfg, aws.ToString(described.StackName), outputs)
	if err != nil {
		return nil, fmt.Errorf("%w: it is %s, and either not scrapehook or not deployed yet", err, described.StackStatus)
	}
	id, _ := arn.Parse(aws.ToString(described.StackId))
	s.Account, s.Status = id.AccountID, string(described.StackStatus)
	return s, nil
}

// New returns the stack that has the given outputs.
func New(cfg aws.Config, name string, outputs map[string]string) (*Stack, error) {
	var missing []string
	output := func(key string) string {
		if outputs[key] == "" {
			missing = append(missing, key)
		}
		return outputs[key]
	}
	s := &Stack{
		Name: name, Region: cfg.Region, Now: time.Now,
		Ledger:      ledger.New(cfg, output("TableName")),
		Archive:     archive.New(cfg, output("BucketName")),
		Bus:         bus.New(cfg, output("EventBusName")),
		Queue:       queue.New(cfg, output("QueueUrl")),
		DeadLetters: queue.New(cfg, output("DeadLetterQueueUrl")),
		Secrets: map[string]*secrets.Secret{
			APIKey:           secrets.New(cfg, output("ThunderbitApiKeySecretArn")),
			ThunderbitSecret: secrets.New(cfg, output("ThunderbitWebhookSecretArn")),
			ExtentAPISecret:  secrets.New(cfg, output("ExtentApiSecretArn")),
		},
		Routes: map[string]Route{
			"thunderbit": {output("ThunderbitWebhookUrl"), ThunderbitSecret},
			"extentapi":  {output("ExtentApiWebhookUrl"), ExtentAPISecret},
		},
		ThunderbitURL: output("ThunderbitApiUrl"),
	}
	if missing != nil {
		return nil, fmt.Errorf("stack %s lacks the outputs %s", name, strings.Join(missing, ", "))
	}
	return s, nil
}

// String names the stack and where it is.
func (s *Stack) String() string {
	return fmt.Sprintf("stack %s in account %s, %s", s.Name, s.Account, s.Region)
}

// Secret returns the current value of a secret.
func (s *Stack) Secret(ctx context.Context, name string) (string, error) {
	value, err := s.Secrets[name].Get(ctx)
	if errors.Is(err, secrets.ErrUnset) {
		return "", fmt.Errorf("%w: run scrapehook secret set %s", err, name)
	}
	return value, err
}
