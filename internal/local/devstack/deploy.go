package devstack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/aws/secrets"
	"github.com/scrapehook/scrapehook/internal/local/emulator"
	"github.com/scrapehook/scrapehook/internal/local/sample"
	"github.com/scrapehook/scrapehook/internal/local/template"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/service/receive"
	"github.com/scrapehook/scrapehook/internal/service/run"
	"github.com/scrapehook/scrapehook/internal/service/sweep"
	"github.com/scrapehook/scrapehook/internal/service/worker"
)

// Name is that of every local stack.
const Name = "scrapehook-local"

// PollOnlyOutput is an output of a local stack that calls the live API, which cannot send it webhooks.
const PollOnlyOutput = "PollOnly"

// The logical ids of the functions that are no receivers.
const (
	Worker  = "WorkerFunction"
	Fetcher = "FetcherFunction"
	Run     = "RunFunction"
	Sweeper = "SweeperFunction"
)

// A Deployment is the template's resources, made in an emulator.
type Deployment struct {
	Template *template.Template
	AWS      aws.Config
	// Receivers holds the logical id of each provider's function.
	Receivers map[string]string
}

// Deploy makes the resources under names of their own, and sets the local secrets.
func Deploy(ctx context.Context, cfg aws.Config, parameters map[string]string, apiKey string) (*Deployment, error) {
	t := template.Load()
	maps.Copy(t.Values, parameters)
	t.Values["AWS::StackName"], t.Values["AWS::Region"] = Name, cfg.Region
	c := creator{ctx, cfg, t, strings.ToLower(rand.Text()[:8])}
	err := errors.Join(c.table("Table"), c.bucket("Bucket"), c.bus("Bus"))
	for _, id := range slices.Backward(t.Resources("AWS::SQS::Queue")) { // a dead-letter queue follows those that name it
		err = errors.Join(err, c.queue(id))
	}
	for _, id := range t.Resources("AWS::SecretsManager::Secret") {
		err = errors.Join(err, c.secret(id))
	}
	if err != nil {
		return nil, fmt.Errorf("create local resources: %w", err)
	}

	d := &Deployment{Template: t, AWS: cfg, Receivers: map[string]string{}}
	for _, id := range t.Resources("AWS::Serverless::Function") {
		t.Values[id+".Arn"] = fmt.Sprintf("arn:aws:lambda:%s:%s:function:%s", cfg.Region, emulator.Account, id)
		if name, ok := strings.CutPrefix(t.String("Resources."+id+".Properties.Events.Webhook.Properties.Path"), "/webhooks/"); ok {
			d.Receivers[name] = id
		}
	}
	set := func(secret provider.Secret, value string) {
		err = errors.Join(err, secrets.New(cfg, t.String("Outputs."+secret.Output+".Value")).Set(ctx, value, false))
	}
	for _, p := range providers.All {
		if set(p.SigningSecret, sample.Secrets[p.Name]); p.Fetched() && apiKey != "" {
			set(p.Fetcher().API().Key, apiKey)
		}
	}
	return d, err
}

// Handler builds a function as its main.go does, on the variables that the template gives it.
func (d *Deployment) Handler(id string, env function.Env, log slog.Handler, sweepEvery time.Duration) (lambda.Handler, error) {
	if variables := d.Template.Environment(id); env.Getenv == nil {
		env.Getenv = func(name string) string { return variables[name] }
	}
	env.Log = env.Logger(log)
	switch id {
	case Worker:
		return worker.NewQuick(&env)
	case Fetcher:
		return worker.NewFetcher(&env)
	case Run:
		return run.NewAPI(&env)
	case Sweeper:
		return sweep.New(&env, sweepEvery)
	}
	for _, p := range providers.All {
		if d.Receivers[p.Name] == id {
			return receive.New(&env, p)
		}
	}
	return nil, fmt.Errorf("the local stack does not know the function %s: add it to Deployment.Handler", id)
}

// A creator makes resources, and tells the template what their references stand for.
type creator struct {
	ctx    context.Context
	cfg    aws.Config
	t      *template.Template
	suffix string
}

// name returns a resource's physical name. Its ARN ends in prefix and that name.
func (c creator) name(id, service, prefix string) *string {
	name := strings.ToLower(id) + "-" + c.suffix
	c.t.Values[id] = name
	c.t.Values[id+".Arn"] = fmt.Sprintf("arn:aws:%s:%s:%s:%s%s", service, c.cfg.Region, emulator.Account, prefix, name)
	return &name
}

func (c creator) table(id string) error {
	var in dynamodb.CreateTableInput // CloudFormation spells the keys and indexes as the API does
	if err := c.t.Decode("Resources."+id+".Properties", &in); err != nil {
		return err
	}
	in.TableName, in.SSESpecification = c.name(id, "dynamodb", "table/"), nil
	_, err := dynamodb.NewFromConfig(c.cfg).CreateTable(c.ctx, &in)
	return err
}

func (c creator) bucket(id string) error {
	name := c.name(id, "s3", "")
	c.t.Values[id+".Arn"] = "arn:aws:s3:::" + *name
	_, err := s3.NewFromConfig(c.cfg, func(o *s3.Options) { o.UsePathStyle = true }).CreateBucket(c.ctx, &s3.CreateBucketInput{Bucket: name})
	return err
}

func (c creator) bus(id string) error {
	_, err := eventbridge.NewFromConfig(c.cfg).CreateEventBus(c.ctx, &eventbridge.CreateEventBusInput{Name: c.name(id, "events", "event-bus/")})
	return err
}

func (c creator) queue(id string) error {
	var properties struct {
		VisibilityTimeout string
		RedrivePolicy     json.RawMessage
	}
	if err := c.t.Decode("Resources."+id+".Properties", &properties); err != nil {
		return err
	}
	in := &sqs.CreateQueueInput{QueueName: c.name(id, "sqs", "")}
	if properties.RedrivePolicy != nil {
		in.Attributes = map[string]string{"VisibilityTimeout": properties.VisibilityTimeout, "RedrivePolicy": string(properties.RedrivePolicy)}
	}
	out, err := sqs.NewFromConfig(c.cfg).CreateQueue(c.ctx, in)
	if err != nil {
		return err
	}
	address, err := url.Parse(*out.QueueUrl)
	if err == nil {
		c.t.Values[id] = *c.cfg.BaseEndpoint + address.Path // kumo names a port that it is not on
	}
	return err
}

func (c creator) secret(id string) error {
	out, err := secretsmanager.NewFromConfig(c.cfg).CreateSecret(c.ctx, &secretsmanager.CreateSecretInput{Name: c.name(id, "secretsmanager", "secret:")})
	if err == nil {
		c.t.Values[id] = *out.ARN
	}
	return err
}
