// Command floor is the least that a receiver could do: the same put and send
// as the real one, with no parsing, verification or log.
package main

import (
	"context"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

type handler struct {
	db           *dynamodb.Client
	sqs          *sqs.Client
	table, queue string
}

func (h *handler) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	invocation, _ := lambdacontext.FromContext(ctx)
	id := invocation.AwsRequestID
	text := func(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
	now := &types.AttributeValueMemberN{Value: "1777197923000"}
	if _, err := h.db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &h.table,
		Item: map[string]types.AttributeValue{
			"pk": text("thunderbit#" + id), "sk": text("job"), "lane": text("open#thunderbit#0"), "rev": text("0123456789ABCDEF"),
			"jobType": text("batch_distill"), "status": text("COMPLETED"), "state": text("pending"),
			"at": now, "createdAt": now, "receivedAt": now, "dueAt": now, "v": &types.AttributeValueMemberN{Value: "1"},
			"notified": &types.AttributeValueMemberBOOL{Value: true}, "body": &types.AttributeValueMemberB{Value: event[:200]},
		},
		ConditionExpression:                 new("attribute_not_exists(pk)"),
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}); err != nil {
		return nil, err
	}
	_, err := h.sqs.SendMessage(ctx, &sqs.SendMessageInput{
		QueueUrl: &h.queue, MessageBody: new(`{"wake":{"provider":"thunderbit","jobId":"` + id + `","delivery":"job"}}`),
	})
	return []byte(`{"statusCode":200,"headers":{"Content-Type":"application/json"},"body":"{\"status\":\"accepted\"}"}`), err
}

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(&handler{dynamodb.NewFromConfig(cfg), sqs.NewFromConfig(cfg), os.Getenv("TABLE_NAME"), os.Getenv("QUEUE_URL")})
}
