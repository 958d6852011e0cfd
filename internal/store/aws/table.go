// Package aws is Kindling's stores on DynamoDB, S3 and Secrets Manager.
package aws

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"kindling/internal/store"
)

// shards is how many partition keys each kind has. It is part of the stored format. Several keys
// let a boot storm pass one partition's 1,000 writes a second, and few keep a listing a handful
// of consistent queries, with no scan.
const shards = 8

// Table is store.Records on DynamoDB. template.yaml defines its keys and indexes.
type Table struct {
	Client *dynamodb.Client
	Name   string
}

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func textOf(v types.AttributeValue) string {
	if s, ok := v.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func numberOf(v types.AttributeValue) (n int64) {
	if member, ok := v.(*types.AttributeValueMemberN); ok {
		n, _ = strconv.ParseInt(member.Value, 10, 64) // only this file writes them
	}
	return n
}

func partition(kind store.Kind, shard int) types.AttributeValue {
	return text(string(kind) + "#" + strconv.Itoa(shard))
}

func primaryKey(kind store.Kind, name string) attributes {
	return attributes{"pk": partition(kind, int(crc32.ChecksumIEEE([]byte(name))%shards)), "sk": text(name)}
}

func decode(kind store.Kind, a attributes) (store.Item, error) {
	item := store.Item{Kind: kind, Name: textOf(a["sk"]), Version: numberOf(a["ver"]), Data: []byte(textOf(a["doc"])), Group: textOf(a["grp"])}
	if due := numberOf(a["dueAt"]); due != 0 {
		item.Due = time.UnixMilli(due).UTC()
	}
	if expires := numberOf(a["expiresAt"]); expires != 0 {
		item.Expires = time.Unix(expires, 0).UTC()
	}
	return item, store.CheckFormat(numberOf(a["fmt"]))
}

func conflict(err error) error {
	if _, failed := errors.AsType[*types.ConditionalCheckFailedException](err); failed {
		return store.ErrConflict
	}
	return err
}

// Get implements store.Records.
func (t *Table) Get(ctx context.Context, kind store.Kind, name string) (store.Item, error) {
	out, err := t.Client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.Name, Key: primaryKey(kind, name), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return store.Item{}, err
	}
	if len(out.Item) == 0 {
		return store.Item{}, store.ErrNotFound
	}
	return decode(kind, out.Item)
}

// Write implements store.Records.
func (t *Table) Write(ctx context.Context, item store.Item) error {
	// The SDK sends a write again when its reply is lost. The write's own ID lets that copy pass
	// the condition which the first has just made false.
	writeID := text(rand.Text()[:16])
	a := primaryKey(item.Kind, item.Name)
	a["fmt"], a["ver"], a["doc"], a["writeId"] = number(store.Format), number(item.Version), text(string(item.Data)), writeID
	if !item.Due.IsZero() {
		a["dueAt"] = number(item.Due.UnixMilli())
	}
	if item.Group != "" {
		a["grp"] = text(item.Group)
	}
	if !item.Expires.IsZero() {
		a["expiresAt"] = number(item.Expires.Unix())
	}
	condition, values := "attribute_not_exists(pk) OR writeId = :write", attributes{":write": writeID}
	if item.Version > 1 {
		condition, values[":before"] = "ver = :before OR writeId = :write", number(item.Version-1)
	}
	_, err := t.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &t.Name, Item: a, ConditionExpression: &condition, ExpressionAttributeValues: values,
	})
	return conflict(err)
}

// Increment implements store.Records. If the SDK sends it twice it counts twice, which errs on
// the safe side of the limit.
func (t *Table) Increment(ctx context.Context, kind store.Kind, name string, limit int64, expires time.Time) error {
	_, err := t.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &t.Name, Key: primaryKey(kind, name),
		UpdateExpression:    aws.String("SET fmt = :format, expiresAt = :expires ADD ver :one"),
		ConditionExpression: aws.String("attribute_not_exists(ver) OR ver < :limit"),
		ExpressionAttributeValues: attributes{
			":format": number(store.Format), ":expires": number(expires.Unix()), ":one": number(1), ":limit": number(limit),
		},
	})
	return conflict(err)
}

// List implements store.Records. A cursor is a shard and the last name that was read in it.
func (t *Table) List(ctx context.Context, kind store.Kind, q store.Query) (items []store.Item, next string, err error) {
	shard, after := 0, ""
	if q.Cursor != "" {
		index, name, _ := strings.Cut(q.Cursor, ":")
		if shard, err = strconv.Atoi(index); err != nil || shard < 0 || shard >= shards || name != "" && !strings.HasPrefix(name, q.Prefix) {
			return nil, "", store.ErrCursor
		}
		after = name
	}
	for shard < shards && len(items) < q.Limit {
		in := &dynamodb.QueryInput{
			TableName: &t.Name, ConsistentRead: aws.Bool(true), Limit: aws.Int32(int32(q.Limit - len(items))),
			KeyConditionExpression: aws.String("pk = :pk"), ExpressionAttributeValues: attributes{":pk": partition(kind, shard)},
		}
		if q.Prefix != "" {
			in.KeyConditionExpression, in.ExpressionAttributeValues[":prefix"] = aws.String("pk = :pk AND begins_with(sk, :prefix)"), text(q.Prefix)
		}
		if after != "" {
			in.ExclusiveStartKey = attributes{"pk": partition(kind, shard), "sk": text(after)}
		}
		out, err := t.Client.Query(ctx, in)
		if err != nil {
			return nil, "", err
		}
		for _, a := range out.Items {
			item, err := decode(kind, a)
			if err != nil {
				return nil, "", err
			}
			items = append(items, item)
		}
		if after = textOf(out.LastEvaluatedKey["sk"]); after == "" {
			shard++
		}
	}
	if shard < shards {
		next = fmt.Sprintf("%d:%s", shard, after)
	}
	return items, next, nil
}

// Due implements store.Records.
func (t *Table) Due(ctx context.Context, kind store.Kind, now time.Time) (names []string, err error) {
	for shard := range shards {
		// One page holds this many keys, at about 100 bytes each, with room to spare.
		out, err := t.Client.Query(ctx, &dynamodb.QueryInput{
			TableName: &t.Name, IndexName: aws.String("due"), Limit: aws.Int32(store.MaxDue / shards),
			KeyConditionExpression:    aws.String("pk = :pk AND dueAt <= :now"),
			ExpressionAttributeValues: attributes{":pk": partition(kind, shard), ":now": number(now.UnixMilli())},
		})
		if err != nil {
			return nil, err
		}
		for _, a := range out.Items {
			names = append(names, textOf(a["sk"]))
		}
	}
	return names, nil
}

// Group implements store.Records. A page of keys is far smaller than the 1 MB at which a query stops.
func (t *Table) Group(ctx context.Context, group, after string, limit int) (names []string, err error) {
	out, err := t.Client.Query(ctx, &dynamodb.QueryInput{
		TableName: &t.Name, IndexName: aws.String("members"), Limit: aws.Int32(int32(limit)),
		KeyConditionExpression:    aws.String("grp = :group AND sk > :after"),
		ExpressionAttributeValues: attributes{":group": text(group), ":after": text(cmp.Or(after, " "))}, // a key cannot be empty
	})
	if err != nil {
		return nil, err
	}
	for _, a := range out.Items {
		names = append(names, textOf(a["sk"]))
	}
	return names, nil
}
