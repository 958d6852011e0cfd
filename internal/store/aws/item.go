package aws

import (
	"hash/crc32"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"kindling/internal/store"
)

// shards is how many partition keys each kind has. It is part of the stored format. With several keys,
// many machines that boot at once can exceed one partition's 1,000 writes a second. With few, a listing
// is a handful of consistent queries and needs no scan.
const shards = 8

// attributes is an item as DynamoDB holds it, or the values of an expression. An item has these:
//
//	pk         the partition key, KIND#SHARD
//	sk         the sort key, which is the name
//	fmt        Format
//	ver        Version
//	doc        Data
//	dueAt      Due, in Unix milliseconds, for the index "due"
//	grp        Group, for the index "members"
//	expiresAt  Expires, in Unix seconds, for the table's time to live
//	writeId    the random ID of the write that stored it
type attributes = map[string]types.AttributeValue

func partitionKey(kind store.Kind, shard int) types.AttributeValue {
	return text(string(kind) + "#" + strconv.Itoa(shard))
}

func primaryKey(kind store.Kind, name string) attributes {
	shard := int(crc32.ChecksumIEEE([]byte(name)) % shards)
	return attributes{"pk": partitionKey(kind, shard), "sk": text(name)}
}

func encodeItem(item store.Item, writeID types.AttributeValue) attributes {
	stored := primaryKey(item.Kind, item.Name)
	stored["fmt"] = number(item.Format)
	stored["ver"] = number(item.Version)
	stored["doc"] = text(string(item.Data))
	stored["writeId"] = writeID
	if !item.Due.IsZero() {
		stored["dueAt"] = number(item.Due.UnixMilli())
	}
	if item.Group != "" {
		stored["grp"] = text(item.Group)
	}
	if !item.Expires.IsZero() {
		stored["expiresAt"] = number(item.Expires.Unix())
	}
	return stored
}

func decodeItem(kind store.Kind, stored attributes) (store.Item, error) {
	item := store.Item{
		Kind:    kind,
		Name:    textOf(stored["sk"]),
		Format:  numberOf(stored["fmt"]),
		Version: numberOf(stored["ver"]),
		Data:    []byte(textOf(stored["doc"])),
		Group:   textOf(stored["grp"]),
	}
	if due := numberOf(stored["dueAt"]); due != 0 {
		item.Due = time.UnixMilli(due).UTC()
	}
	if expires := numberOf(stored["expiresAt"]); expires != 0 {
		item.Expires = time.Unix(expires, 0).UTC()
	}
	return item, store.CheckFormat(item.Format)
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// textOf returns "" for an attribute that is missing.
func textOf(value types.AttributeValue) string {
	member, ok := value.(*types.AttributeValueMemberS)
	if !ok {
		return ""
	}
	return member.Value
}

// numberOf returns 0 for an attribute that is missing.
func numberOf(value types.AttributeValue) int64 {
	member, ok := value.(*types.AttributeValueMemberN)
	if !ok {
		return 0
	}
	n, _ := strconv.ParseInt(member.Value, 10, 64) // this package writes only whole numbers
	return n
}
