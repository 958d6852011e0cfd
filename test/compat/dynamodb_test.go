package compat

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"kindling/internal/store"
	awsstore "kindling/internal/store/aws"
	. "kindling/internal/testkit"
)

// The recorded items are the folder's records as DynamoDB would hold them, so what the other tests
// show of the folder holds for a table too.
func TestDynamoDBItemsAreFoundAndRead(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		table := newTable(func(request map[string]json.RawMessage) string {
			for _, item := range r.Items {
				if containsJSON(jsonTree(t, item), jsonTree(t, request["Key"])) {
					return `{"Item":` + string(item) + `}`
				}
			}
			return "{}"
		})
		for _, want := range storedItems(w, kindsIn(r)...) {
			if got := Must(table.Get(t.Context(), want.Kind, want.Name))(t); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		}
	})
}

func TestAnItemOfALaterFormatIsRefused(t *testing.T) {
	table := newTable(func(map[string]json.RawMessage) string { return `{"Item":{"fmt":{"N":"999"}}}` })
	_, err := table.Get(t.Context(), "machine", "a")
	if err == nil || !strings.Contains(err.Error(), "upgrade Kindling") {
		t.Errorf("got %v", err)
	}
}

// fakeDynamoDB is the SDK's HTTP client. It gets the fields of each request, and returns the answer's body.
type fakeDynamoDB func(request map[string]json.RawMessage) string

func (f fakeDynamoDB) Do(r *http.Request) (*http.Response, error) {
	var request map[string]json.RawMessage
	err := json.NewDecoder(r.Body).Decode(&request)
	body := io.NopCloser(strings.NewReader(f(request)))
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body}, err
}

func newTable(fake fakeDynamoDB) *awsstore.Table {
	client := dynamodb.New(dynamodb.Options{
		Region:       "us-east-1",
		Credentials:  aws.AnonymousCredentials{},
		BaseEndpoint: aws.String("http://127.0.0.1:1"),
		HTTPClient:   fake,
	})
	return &awsstore.Table{Name: "table", Client: client}
}

// asDynamoDBItem returns what the SDK sends when today's code writes the item.
func asDynamoDBItem(t *testing.T, item store.Item) json.RawMessage {
	var sent json.RawMessage
	table := newTable(func(request map[string]json.RawMessage) string {
		sent = request["Item"]
		return "{}"
	})
	Check(t, table.Write(t.Context(), item))
	return sent
}
