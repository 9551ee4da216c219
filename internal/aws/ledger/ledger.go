// Package ledger keeps one DynamoDB item for each delivery. It is the truth
// about what has arrived and what is left to do; queue messages only point at it.
//
// There is one way to write: [Ledger.Update] applies a transition in memory and
// puts the whole item, on condition that nobody has written it meanwhile.
package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// A Ledger is a stack's table.
type Ledger struct {
	db    *dynamodb.Client
	table *string
}

// New returns the ledger in the named table.
func New(cfg aws.Config, table string) *Ledger {
	return &Ledger{db: dynamodb.NewFromConfig(cfg), table: &table}
}

// Absent returns the record that stands for no item under key.
func Absent(key Key) Record { return Record{Summary: Summary{Key: key}} }

// Get reads a record consistently. It returns Absent(key) if there is none.
func (l *Ledger) Get(ctx context.Context, key Key) (Record, error) {
	out, err := l.db.GetItem(ctx, &dynamodb.GetItemInput{TableName: l.table, Key: key.attributes(), ConsistentRead: new(true)})
	if err != nil {
		return Record{}, fmt.Errorf("read record: %w", err)
	}
	return decodeOr(key, out.Item)
}

// Update applies change to a record and stores it, unless change returns false.
// guess is the record as the caller last saw it, or Absent. A wrong guess costs
// one more call: the failed put returns the true record, and change runs again on that.
//
// It returns the newest record seen, and whether this call's change is in it.
func (l *Ledger) Update(ctx context.Context, guess Record, change func(*Record) bool) (Record, bool, error) {
	const maxRaces = 10
	rev := rand.Text()[:16]
	for range maxRaces {
		next := guess
		if !change(&next) {
			return guess, false, nil
		}
		next.Rev = rev
		err := l.put(ctx, next, guess.Rev)
		lost, raced := errors.AsType[*types.ConditionalCheckFailedException](err)
		if !raced {
			return next, err == nil, err
		}
		if guess, err = decodeOr(guess.Key, lost.Item); err != nil {
			return guess, false, err
		}
		if guess.Rev == rev { // the SDK repeated a put whose reply was lost, and met its own write
			return guess, true, nil
		}
	}
	return guess, false, errors.New("write record: too many writers at once")
}

func (l *Ledger) put(ctx context.Context, r Record, previousRev string) error {
	item, err := encode(r)
	if err != nil {
		return err
	}
	in := &dynamodb.PutItemInput{
		TableName:                           l.table,
		Item:                                item,
		ConditionExpression:                 new("attribute_not_exists(pk)"),
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}
	if previousRev != "" {
		in.ConditionExpression = new("rev = :rev")
		in.ExpressionAttributeValues = attributes{":rev": text(previousRev)}
	}
	if _, err := l.db.PutItem(ctx, in); err != nil {
		return fmt.Errorf("write record: %w", err)
	}
	return nil
}

// Job returns every record of one job.
func (l *Ledger) Job(ctx context.Context, provider, id string) ([]Record, error) {
	pages := dynamodb.NewQueryPaginator(l.db, &dynamodb.QueryInput{
		TableName:                 l.table,
		KeyConditionExpression:    new("pk = :pk"),
		ExpressionAttributeValues: attributes{":pk": Key{Provider: provider, JobID: id}.attributes()["pk"]},
		ConsistentRead:            new(true),
	})
	var records []Record
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read job: %w", err)
		}
		for _, item := range page.Items {
			r, err := decode(item)
			if err != nil {
				return nil, err
			}
			records = append(records, r)
		}
	}
	return records, nil
}
