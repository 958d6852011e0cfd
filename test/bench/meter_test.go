//go:build bench

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"kindling/internal/host/lambda"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/awstest"
)

// What a meter counts, beside the calls by their names.
const (
	requests    = "API requests"
	s3Events    = "S3 events"
	invocations = "invocations"
	readUnits   = "read units"
	writeUnits  = "table write units"
	indexUnits  = "index write units"
	largestItem = "largest item, bytes"
	bundleBytes = "bundle bytes"
	logBytes    = "log bytes"
	seconds     = "Lambda seconds (assumed)"
	gbSeconds   = "GB-seconds"
)

// Only a run on AWS could measure these, so they are assumptions, in seconds.
const assumedOwnWork, assumedTableCall, assumedOtherCall = 0.005, 0.010, 0.030

type usage map[string]float64

// meter is all three functions on the canned transport, with everything counted that AWS bills or limits.
type meter struct {
	*stack
	t      *testing.T
	canned awstest.Transport
	purge  lambda.EventHandler

	mu      sync.Mutex
	used    usage
	items   map[string]item
	created []string // objects whose event is still to come
}

// item is a DynamoDB item. Kindling's attributes are all strings and numbers.
type item map[string]struct{ S, N string }

func (i item) id() string { return i["pk"].S + "/" + i["sk"].S }

// size is by DynamoDB's rules: names and strings by their bytes, numbers at two digits a byte and one more.
func (i item) size() (n float64) {
	for name, value := range i {
		n += float64(len(name) + len(value.S))
		if value.N != "" {
			n += float64((len(value.N)+1)/2 + 1)
		}
	}
	return n
}

func newMeter(t *testing.T) *meter {
	m := &meter{t: t, used: usage{}, items: map[string]item{}}
	env := m.canned.Env(m)
	env.HTTP = m
	m.stack, m.purge = newStack(env), lambda.Purge(env)
	m.register, m.admin = m.behindGateway("Register", m.register), m.behindGateway("Admin", m.admin)
	return m
}

func (m *meter) behindGateway(name string, handler lambda.HTTPHandler) lambda.HTTPHandler {
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		defer m.invoked(name)()
		m.used[requests]++
		return handler(ctx, event)
	}
}

// invoked counts an invocation, which lasts until the result is called. One runs at a time.
func (m *meter) invoked(function string) (end func()) {
	before := m.used[seconds]
	m.used[invocations]++
	m.used[seconds] += assumedOwnWork
	return func() { m.used[gbSeconds] += (m.used[seconds] - before) * memorySize(m.t, function) / 1024 }
}

func (m *meter) trigger(detailType string, detail any) {
	defer m.invoked("Purge")()
	Must(m.purge(m.t.Context(), events.EventBridgeEvent{DetailType: detailType, Detail: Must(json.Marshal(detail))(m.t)}))(m.t)
}

// deliverEvents does what S3 and EventBridge do after a put.
func (m *meter) deliverEvents() {
	for _, path := range m.created {
		bucket, key, _ := strings.Cut(path[1:], "/")
		m.used[s3Events]++
		m.trigger("Object Created", map[string]map[string]string{"bucket": {"name": bucket}, "object": {"key": key}})
	}
	m.created = nil
}

// count returns what work uses.
func (m *meter) count(work func()) usage {
	m.deliverEvents()
	m.used = usage{}
	work()
	used := m.used
	m.used = usage{}
	return used
}

func (m *meter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used[logBytes] += float64(len(p))
	return len(p), nil
}

func (m *meter) Do(r *http.Request) (*http.Response, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	call := operation(r)
	m.used[call]++
	switch {
	case strings.HasPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB"):
		body := Must(io.ReadAll(r.Body))(m.t)
		r.Body = io.NopCloser(bytes.NewReader(body))
		m.countUnits(call, body)
		m.used[seconds] += assumedTableCall
	case r.URL.Query().Has("X-Amz-Signature"): // the machine's own download
		m.used[bundleBytes] += float64(len(m.canned.Object(r.URL.Path)))
	default:
		m.used[seconds] += assumedOtherCall
	}
	if call == "S3 PUT" {
		m.created = append(m.created, r.URL.Path)
	}
	return m.canned.Do(r)
}

// countUnits counts capacity units, in all and for each kind of item.
func (m *meter) countUnits(call string, body []byte) {
	var in struct {
		Key, Item      item
		ConsistentRead bool
	}
	Check(m.t, json.Unmarshal(body, &in))
	if in.Item != nil {
		in.Key = in.Item
	}
	old := m.items[in.Key.id()]
	what, units := writeUnits, max(math.Ceil(max(old.size(), in.Item.size())/1024), 1)
	if call == "GetItem" || call == "Query" { // the only queries here find nothing
		if what, units = readUnits, max(math.Ceil(old.size()/4096), 1); !in.ConsistentRead {
			units /= 2
		}
	}
	kind, _, _ := strings.Cut(in.Key["pk"].S, "#")
	m.used[what] += units
	m.used[kind+" "+what] += units
	if call != "PutItem" {
		return
	}
	// An index holds keys only. A key that changes is one delete and one put.
	for _, key := range []string{"dueAt", "grp"} {
		for _, version := range []item{old, in.Item} {
			if _, indexed := version[key]; indexed && old[key] != in.Item[key] {
				m.used[indexUnits]++
			}
		}
	}
	m.items[in.Key.id()], m.used[largestItem] = in.Item, max(m.used[largestItem], in.Item.size())
}
