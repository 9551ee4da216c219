package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// A provider's rate limit is one item, outside both indexes, that every worker and the sweeper obey.
func limitKey(provider string) attributes {
	return attributes{"pk": text("rate-limit"), "sk": text(provider)}
}

// NotBefore returns the time before which nobody may call the provider.
func (l *Ledger) NotBefore(ctx context.Context, provider string) (time.Time, error) {
	var at time.Time
	out, err := l.db.GetItem(ctx, &dynamodb.GetItemInput{TableName: l.table, Key: limitKey(provider), ConsistentRead: new(true)})
	if err == nil && out.Item != nil {
		err = decoder.Decode(out.Item["notBefore"], &at)
	}
	if err != nil {
		return at, fmt.Errorf("read rate limit: %w", err)
	}
	return at, nil
}

// HoldUntil moves the provider's not-before time, but only ever forward.
func (l *Ledger) HoldUntil(ctx context.Context, provider string, at time.Time) error {
	item := limitKey(provider)
	item["notBefore"] = millis(at)
	_, err := l.db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                 l.table,
		Item:                      item,
		ConditionExpression:       new("attribute_not_exists(pk) OR notBefore < :at"),
		ExpressionAttributeValues: attributes{":at": millis(at)},
	})
	if _, later := errors.AsType[*types.ConditionalCheckFailedException](err); err != nil && !later {
		return fmt.Errorf("write rate limit: %w", err)
	}
	return nil
}
