//go:build bench

package bench

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

// measureLargeBoots gives the fleet just one place for each machine, so that a wasted one fails a boot.
func measureLargeBoots(t *testing.T) {
	const machines = 200
	s := startServe(t, thisKindling(t), t.TempDir())
	req := api.ApplyFleetRequest{Config: ignitionOfSize(provisioner.MaxConfig), Limit: machines}
	fleet := Must(s.admin.ApplyFleet(t.Context(), "web", req))(t)

	took, failed := bootMany(t, fleet.Pointer, machines, machines, fetchAndCheckIn)
	booted, records := listBooted(t, s.admin)
	figure := fmt.Sprintf("%d of %d, the last after %s", len(booted), records, formatMillis(percentile(took, 99)))
	checkTarget(t, "200 boots of 4 MiB at once, with 200 places: served", figure, "200 of 200",
		len(booted) == machines && records == machines && failed == 0)
	checkMB(t, "  serve resident", statusMB(s.pid, "VmHWM"), 256)
}

func measureStalledConnections(t *testing.T) {
	const stalled = 4200
	s := startServe(t, thisKindling(t), t.TempDir())
	fleet := Must(s.admin.ApplyFleet(t.Context(), "web", api.ApplyFleetRequest{Config: ignitionOfSize(typicalSize)}))(t)
	for range stalled {
		connection := Must(net.Dial("tcp", strings.TrimPrefix(s.endpoint, "http://")))(t)
		t.Cleanup(func() { _ = connection.Close() })
		Must(io.WriteString(connection, "POST /v1/checkin HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n{"))(t)
	}
	took, failed := bootMany(t, fleet.Pointer, 1, 1, fetchAndCheckIn)
	checkTarget(t, "a boot behind 4,200 connections that stall in mid-body", formatMillis(took[0]), "5000 ms",
		failed == 0 && took[0] < 5*time.Second)
}
