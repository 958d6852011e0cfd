package aws

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"kindling/internal/store"
)

// Table is store.Records on DynamoDB. template.yaml defines its keys and indexes, and item.go says how
// an item is stored.
type Table struct {
	Client *dynamodb.Client
	Name   string
}

// Get implements store.Records.
func (t *Table) Get(ctx context.Context, kind store.Kind, name string) (store.Item, error) {
	out, err := t.Client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName:      &t.Name,
		Key:            primaryKey(kind, name),
		ConsistentRead: aws.Bool(true),
	})
	if err != nil {
		return store.Item{}, err
	}
	if len(out.Item) == 0 {
		return store.Item{}, store.ErrNotFound
	}
	return decodeItem(kind, out.Item)
}

// Write implements store.Records.
func (t *Table) Write(ctx context.Context, item store.Item) error {
	// The SDK sends a write again when its reply is lost, and by then the first copy may have changed the
	// version. So each write has an ID, and the condition also holds if the stored item has that ID.
	writeID := text(rand.Text()[:16])
	condition := "attribute_not_exists(pk) OR writeId = :write"
	values := attributes{":write": writeID}
	if item.Version > 1 {
		condition = "ver = :before OR writeId = :write"
		values[":before"] = number(item.Version - 1)
	}
	_, err := t.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                 &t.Name,
		Item:                      encodeItem(item, writeID),
		ConditionExpression:       &condition,
		ExpressionAttributeValues: values,
	})
	return conflictIfConditionFailed(err)
}

// Increment implements store.Records. If the SDK sends it twice it counts twice, which errs on
// the safe side of the limit.
func (t *Table) Increment(ctx context.Context, kind store.Kind, name string, limit int64, expires time.Time) error {
	_, err := t.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName:           &t.Name,
		Key:                 primaryKey(kind, name),
		UpdateExpression:    aws.String("SET fmt = :format, expiresAt = :expires ADD ver :one"),
		ConditionExpression: aws.String("attribute_not_exists(ver) OR ver < :limit"),
		ExpressionAttributeValues: attributes{
			":format":  number(store.FirstFormat),
			":expires": number(expires.Unix()),
			":one":     number(1),
			":limit":   number(limit),
		},
	})
	return conflictIfConditionFailed(err)
}

func conflictIfConditionFailed(err error) error {
	if _, failed := errors.AsType[*types.ConditionalCheckFailedException](err); failed {
		return store.ErrConflict
	}
	return err
}

// List implements store.Records. It reads one shard after another until the page is full.
func (t *Table) List(ctx context.Context, kind store.Kind, q store.Query) (items []store.Item, next string, err error) {
	cursor, err := parseCursor(q)
	if err != nil {
		return nil, "", err
	}
	for cursor.shard < shards && len(items) < q.Limit {
		out, err := t.queryShard(ctx, kind, q.Prefix, cursor, q.Limit-len(items))
		if err != nil {
			return nil, "", err
		}
		for _, stored := range out.Items {
			item, err := decodeItem(kind, stored)
			if err != nil {
				return nil, "", err
			}
			items = append(items, item)
		}
		cursor.after = textOf(out.LastEvaluatedKey["sk"])
		if cursor.after == "" {
			cursor.shard++
		}
	}
	if cursor.shard < shards {
		next = cursor.String()
	}
	return items, next, nil
}

// listCursor is the place at which a listing goes on. Its text is SHARD:NAME.
type listCursor struct {
	shard int
	after string // the last name that was read in the shard, or "" at the shard's start
}

func (c listCursor) String() string { return fmt.Sprintf("%d:%s", c.shard, c.after) }

func parseCursor(q store.Query) (listCursor, error) {
	if q.Cursor == "" {
		return listCursor{}, nil
	}
	shardText, after, _ := strings.Cut(q.Cursor, ":")
	shard, err := strconv.Atoi(shardText)
	if err != nil || shard < 0 || shard >= shards {
		return listCursor{}, store.ErrCursor
	}
	if after != "" && !strings.HasPrefix(after, q.Prefix) {
		return listCursor{}, store.ErrCursor
	}
	return listCursor{shard: shard, after: after}, nil
}

func (t *Table) queryShard(
	ctx context.Context, kind store.Kind, prefix string, from listCursor, limit int,
) (*dynamodb.QueryOutput, error) {
	partition := partitionKey(kind, from.shard)
	in := &dynamodb.QueryInput{
		TableName:                 &t.Name,
		ConsistentRead:            aws.Bool(true),
		Limit:                     aws.Int32(int32(limit)),
		KeyConditionExpression:    aws.String("pk = :pk"),
		ExpressionAttributeValues: attributes{":pk": partition},
	}
	if prefix != "" {
		in.KeyConditionExpression = aws.String("pk = :pk AND begins_with(sk, :prefix)")
		in.ExpressionAttributeValues[":prefix"] = text(prefix)
	}
	if from.after != "" {
		in.ExclusiveStartKey = attributes{"pk": partition, "sk": text(from.after)}
	}
	return t.Client.Query(ctx, in)
}

// Due implements store.Records. One query for each shard is enough: its share of MaxDue keys, at about
// 100 bytes each, is well under the 1 MB at which a query stops.
func (t *Table) Due(ctx context.Context, kind store.Kind, now time.Time) (names []string, err error) {
	for shard := range shards {
		out, err := t.Client.Query(ctx, &dynamodb.QueryInput{
			TableName:                 &t.Name,
			IndexName:                 aws.String("due"),
			Limit:                     aws.Int32(store.MaxDue / shards),
			KeyConditionExpression:    aws.String("pk = :pk AND dueAt <= :now"),
			ExpressionAttributeValues: attributes{":pk": partitionKey(kind, shard), ":now": number(now.UnixMilli())},
		})
		if err != nil {
			return nil, err
		}
		for _, stored := range out.Items {
			names = append(names, textOf(stored["sk"]))
		}
	}
	return names, nil
}

// Group implements store.Records. One query is enough: a page of keys is far smaller than the 1 MB at
// which a query stops.
func (t *Table) Group(ctx context.Context, group, after string, limit int) (names []string, err error) {
	// DynamoDB refuses an empty key. A space sorts before every name.
	after = cmp.Or(after, " ")
	out, err := t.Client.Query(ctx, &dynamodb.QueryInput{
		TableName:                 &t.Name,
		IndexName:                 aws.String("members"),
		Limit:                     aws.Int32(int32(limit)),
		KeyConditionExpression:    aws.String("grp = :group AND sk > :after"),
		ExpressionAttributeValues: attributes{":group": text(group), ":after": text(after)},
	})
	if err != nil {
		return nil, err
	}
	for _, stored := range out.Items {
		names = append(names, textOf(stored["sk"]))
	}
	return names, nil
}
