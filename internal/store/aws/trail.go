package aws

import (
	"context"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"kindling/internal/audit"
	"kindling/internal/store"
)

// Trail is store.Trail on a DynamoDB table of its own, which template.yaml defines. An item has these attributes:
//
//	pk                      #SHARD, where the shard comes from the entry's ID
//	sk                      the ID, which begins with the time
//	machine, secret, fleet  NAME#SHARD, for the index of the same name, if the entry has that field
//	doc                     the entry's stored form
//	unfinished              present while the result is unknown
//	expiresAt               Expires, in Unix seconds, for the table's time to live
//
// The indexes are sharded like the table, because all the machines of a launch name one fleet and one secret.
type Trail struct {
	Client *dynamodb.Client
	Name   string
}

// Append implements store.Trail.
func (t *Trail) Append(ctx context.Context, e audit.Entry) error {
	return t.put(ctx, e, "attribute_not_exists(pk)")
}

// Finish implements store.Trail.
func (t *Trail) Finish(ctx context.Context, e audit.Entry) error {
	return t.put(ctx, e, "attribute_exists(unfinished)")
}

// put also succeeds if the same entry is there already, since the SDK sends a put again when its reply is lost.
func (t *Trail) put(ctx context.Context, e audit.Entry, condition string) error {
	data, err := audit.Encode(e)
	if err != nil {
		return err
	}
	shard := int(crc32.ChecksumIEEE([]byte(e.ID)) % shards)
	item := attributes{
		"pk":        indexKey(audit.Index{}, shard),
		"sk":        text(e.ID),
		"doc":       text(string(data)),
		"expiresAt": number(e.Expires.Unix()),
	}
	for _, index := range e.Indexes() {
		item[string(index.Field)] = indexKey(index, shard)
	}
	if e.Result == audit.Unknown {
		item["unfinished"] = number(1)
	}
	_, err = t.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                 &t.Name,
		Item:                      item,
		ConditionExpression:       aws.String(condition + " OR doc = :doc"),
		ExpressionAttributeValues: attributes{":doc": item["doc"]},
	})
	return conflictIfConditionFailed(err)
}

func indexKey(index audit.Index, shard int) types.AttributeValue {
	return text(index.Value + "#" + strconv.Itoa(shard))
}

// Read implements store.Trail. It reads all shards at once, and merges them.
func (t *Trail) Read(ctx context.Context, span store.Span, limit int) (entries []audit.Entry, more bool, err error) {
	// Twice a shard's even share nearly always fills the page. The query's own start may be among what it reads.
	perShard := 2*limit/shards + 2
	pages := make([]shardPage, shards)
	group, ctx := errgroup.WithContext(ctx)
	for shard := range shards {
		group.Go(func() (err error) {
			pages[shard], err = t.readShard(ctx, span, shard, perShard)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, false, err
	}

	// What lies beyond the place at which any shard stopped must wait, or it could pass an unread entry of that shard.
	completeUpTo := span.Before
	for _, page := range pages {
		entries = append(entries, page.entries...)
		if page.stoppedAt != "" {
			completeUpTo = min(completeUpTo, page.stoppedAt)
		}
	}
	entries = slices.DeleteFunc(entries, func(e audit.Entry) bool { return e.ID > completeUpTo })
	slices.SortFunc(entries, func(a, b audit.Entry) int { return strings.Compare(a.ID, b.ID) })
	more = completeUpTo != span.Before || len(entries) > limit
	return entries[:min(limit, len(entries))], more, nil
}

// shardPage is the start of what one shard has of a span.
type shardPage struct {
	entries   []audit.Entry
	stoppedAt string // the last ID that was read, or "" if the shard has no more
}

func (t *Trail) readShard(ctx context.Context, span store.Span, shard, limit int) (shardPage, error) {
	in := &dynamodb.QueryInput{
		TableName:                &t.Name,
		Limit:                    aws.Int32(int32(limit)),
		KeyConditionExpression:   aws.String("#key = :key AND sk BETWEEN :after AND :before"),
		ExpressionAttributeNames: map[string]string{"#key": "pk"},
		ExpressionAttributeValues: attributes{
			":key": indexKey(span.Index, shard), ":after": text(span.After), ":before": text(span.Before),
		},
	}
	if field := string(span.Index.Field); field != "" {
		in.IndexName = &field
		in.ExpressionAttributeNames["#key"] = field
	} else {
		in.ConsistentRead = aws.Bool(true) // which an index does not offer
	}
	out, err := t.Client.Query(ctx, in)
	if err != nil {
		return shardPage{}, err
	}
	page := shardPage{stoppedAt: textOf(out.LastEvaluatedKey["sk"])}
	for _, item := range out.Items {
		e, err := audit.Decode(textOf(item["sk"]), []byte(textOf(item["doc"])))
		if err != nil {
			return shardPage{}, err
		}
		// BETWEEN includes both ends, and a span includes neither.
		if e.ID != span.After && e.ID != span.Before {
			page.entries = append(page.entries, e)
		}
	}
	return page, nil
}
