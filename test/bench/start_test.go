//go:build bench

package bench

import (
	"net/http"
	"runtime"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

func measureColdStart(t *testing.T) {
	register := build(t, "functions/register", runtime.GOARCH)
	bare := build(t, "test/bench/bare", runtime.GOARCH)
	replay := recordFirstFetch(t, typicalSize)
	endpoint := serveOnLoopback(t, replay)

	measure := func(label string, event events.APIGatewayV2HTTPRequest, wantStatus int) {
		_, wall := compare(201,
			func() timing { return timeColdStart(t, register, endpoint, event, wantStatus) },
			func() timing { return timeColdStart(t, bare, endpoint, event, wantStatus) })
		wall.checkRatio(t, 1.25, label)
	}
	measure("start to a first fetch's answer, against a bare Lambda", bootEvent(replay.token), http.StatusFound)
	withoutToken := newEvent("GET", provisioner.BootPath, nil)
	measure("start to a 401 with no AWS call, against a bare Lambda", withoutToken, http.StatusUnauthorized)
}

// timeColdStart times a binary from its exec to its first answer.
func timeColdStart(t *testing.T, binary, endpoint string, event events.APIGatewayV2HTTPRequest, wantStatus int) timing {
	p := newProcess(t, binary, endpoint)
	defer p.stop()
	return meanTiming(1, func(int) {
		Check(t, p.cmd.Start())
		answer := Must(p.invoke(t.Context(), event))(t)
		if answer.StatusCode != wantStatus {
			t.Fatalf("%s answered %d %s", binary, answer.StatusCode, answer.Body)
		}
	})
}
