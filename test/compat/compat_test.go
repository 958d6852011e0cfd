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

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/service"
	"kindling/internal/store"
	awsstore "kindling/internal/store/aws"
	. "kindling/internal/testkit"
)

// covers reports whether today's JSON has all that a release's had. It may have more.
func covers(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if !covers(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := now.([]any)
		for i, value := range then {
			if len(list) != len(then) || !covers(list[i], value) {
				return false
			}
		}
		return true
	default:
		return now == then
	}
}

func asJSON(t *testing.T, value any) (tree any) {
	Check(t, json.Unmarshal(Must(json.Marshal(value))(t), &tree))
	return tree
}

func TestRecordsOpenWhole(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		machines, fleets := w.Machines(api.MachineFilter{}), w.Fleets()
		if then := r.JSON(); !covers(asJSON(t, machines), then["Machines"]) || !covers(asJSON(t, fleets), then["Fleets"]) {
			t.Errorf("the records read differently:\n%+v\n%+v", machines, fleets)
		}
		if got := Must(w.Admin.Directory(t.Context(), "prod"))(t); got.CAFingerprint != "sha256:ab" || len(got.Members) != 1 {
			t.Errorf("the directory is %+v", got)
		}
		w.Advance(2 * machine.MaxTTL)
		if w.Sweep(); len(w.Objects("")) != len(r.Fleets) {
			t.Errorf("after every deadline: %v", w.Objects(""))
		}
	})
}

func TestTheSameInputGivesTheSamePointer(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		for name, req := range r.Creates {
			if got := Must(w.Admin.CreateMachine(t.Context(), name, req))(t).Pointer; got != r.Pointers[name] {
				t.Errorf("%s: %s", name, got)
			}
		}
		for name, req := range r.Applies {
			if got := w.Apply(name, req); got.Pointer != r.Pointers[name] || got.Revision != 2 {
				t.Errorf("%s: %+v", name, got)
			}
		}
	})
}

func TestPointersStillBootAndDeadOnesStayDead(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		for name, pointer := range r.Pointers {
			m := Machine(w, pointer)
			answer := w.Boot(m)
			if req, single := r.Creates[name]; single && string(m.Contents.Config) != string(req.Config) ||
				!single && !strings.Contains(string(m.Contents.Config), Marker+answer.ID) || !answer.Purged {
				t.Errorf("%s: %+v with %s", name, answer, m.Contents.Config)
			}
		}
		for name, pointer := range r.Dead {
			if err := Machine(w, pointer).Fetch(t.Context()); !strings.HasSuffix(name, " "+string(api.ReasonOf(err))) {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestSecretsKeysAndLatchesStillCount(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		checkIn := func(name, caller string) (api.CheckinResponse, error) {
			return w.ClientAs(service.Caller{Identity: caller}).CheckIn(t.Context(), r.Checkins[name])
		}
		if _, err := checkIn("booting", node); api.ReasonOf(err) != api.ReasonConflict {
			t.Errorf("a latched instance got %v", err)
		}
		for name, caller := range map[string]string{"registered": node, "booting": node[:len(node)-1] + "2"} {
			if answer := Must(checkIn(name, caller))(t); len(answer.Files) != 1 {
				t.Errorf("%s: %+v", name, answer)
			}
			Must(w.Admin.ReportStatus(t.Context(), name, r.Checkins[name].Key, api.StatusRequest{}))(t)
		}
	})
}

// exchange is a DynamoDB that gives one answer, and passes on what it was asked.
type exchange func(request map[string]json.RawMessage) string

func (e exchange) Do(r *http.Request) (*http.Response, error) {
	var request map[string]json.RawMessage
	err := json.NewDecoder(r.Body).Decode(&request)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(e(request)))}, err
}

func (e exchange) table() *awsstore.Table {
	return &awsstore.Table{Name: "table", Client: dynamodb.New(dynamodb.Options{
		Region: "us-east-1", Credentials: aws.AnonymousCredentials{}, BaseEndpoint: aws.String("http://127.0.0.1:1"), HTTPClient: e,
	})}
}

func putItem(t *testing.T, item store.Item) (sent json.RawMessage) {
	Check(t, exchange(func(request map[string]json.RawMessage) string {
		sent = request["Item"]
		return "{}"
	}).table().Write(t.Context(), item))
	return sent
}

// The recorded items are the folder's records as DynamoDB would hold them, so what the other tests
// show of the folder holds for a table too.
func TestDynamoDBItemsAreFoundAndRead(t *testing.T) {
	Each(t, func(t *testing.T, w *World, r Release) {
		table := exchange(func(request map[string]json.RawMessage) string {
			for _, item := range r.Items {
				if covers(asJSON(t, item), asJSON(t, request["Key"])) {
					return `{"Item":` + string(item) + `}`
				}
			}
			return "{}"
		}).table()
		for _, want := range items(w) {
			if got := Must(table.Get(t.Context(), want.Kind, want.Name))(t); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		}
	})
}

func TestAnItemOfALaterFormatIsRefused(t *testing.T) {
	table := exchange(func(map[string]json.RawMessage) string { return `{"Item":{"fmt":{"N":"999"}}}` }).table()
	if _, err := table.Get(t.Context(), "machine", "a"); err == nil || !strings.Contains(err.Error(), "upgrade Kindling") {
		t.Errorf("got %v", err)
	}
}
