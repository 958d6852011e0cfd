package telemetry_test

import (
	"bytes"
	"regexp"
	"testing"

	"kindling/internal/telemetry"
)

func TestLinesAreInTheEmbeddedMetricFormat(t *testing.T) {
	var out bytes.Buffer
	metrics := &telemetry.Metrics{Out: &out, Stack: "prod"}
	metrics.Add(telemetry.FetchToPurge, 1.5)
	metrics.Refused("spent")

	const want = `{"FetchToPurgeSeconds":1.5,"Stack":"prod","_aws":{"Timestamp":NOW,"CloudWatchMetrics":[` +
		`{"Namespace":"Kindling","Dimensions":[["Stack"]],` +
		`"Metrics":[{"Name":"FetchToPurgeSeconds","Unit":"Seconds"}]}]}}
{"Reason":"spent","Refusals":1,"Stack":"prod","_aws":{"Timestamp":NOW,"CloudWatchMetrics":[` +
		`{"Namespace":"Kindling","Dimensions":[["Stack","Reason"]],"Metrics":[{"Name":"Refusals","Unit":"Count"}]}]}}
`
	milliseconds := regexp.MustCompile(`\b\d{13}\b`)
	if got := milliseconds.ReplaceAllString(out.String(), "NOW"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
