//go:build bench

package bench

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

// List prices in us-east-1, in dollars for one, with no free tier.
const (
	priceRequest    = 1.00 / 1e6 // HTTP API
	priceInvocation = 0.20 / 1e6
	priceGBSecond   = 0.0000133334 // arm64
	priceReadUnit   = 0.125 / 1e6
	priceWriteUnit  = 0.625 / 1e6
	priceS3Put      = 0.005 / 1e3 // a delete is free
	priceS3Get      = 0.0004 / 1e3
	priceS3Event    = 1.00 / 1e6 // EventBridge
	priceSecretCall = 0.05 / 1e4
	priceLogByte    = 0.50 / (1 << 30)
)

// Lambda's START, END and REPORT lines, and a line of the API's access log.
const assumedPlatformLog, assumedAccessLog = 300, 250

func (u usage) tableDollars() float64 {
	return u[readUnits]*priceReadUnit + (u[writeUnits]+u[indexUnits])*priceWriteUnit
}

func (u usage) dollars() float64 {
	return u[requests]*priceRequest + u[invocations]*priceInvocation + u[gbSeconds]*priceGBSecond + u.tableDollars() +
		u["S3 PUT"]*priceS3Put + u["S3 GET"]*priceS3Get + u[s3Events]*priceS3Event + u["GetSecretValue"]*priceSecretCall +
		(u[logBytes]+u[invocations]*assumedPlatformLog+u[requests]*assumedAccessLog)*priceLogByte
}

// quota is a default quota, and the boots a second at which one fleet reaches it.
type quota struct {
	name string
	rate float64
}

// Lambda also allows only 10 synchronous requests a second for each unit of concurrency.
func (u usage) lambdaRate(concurrency float64) float64 {
	return min(concurrency/u[seconds], 10*concurrency/u[requests])
}

func (u usage) quotas() []quota {
	return []quota{
		{"DynamoDB, a new table's 4,000 write units", 4000 / u[writeUnits]},
		{"DynamoDB, a new index's 4,000 write units", 4000 / u[indexUnits]},
		{"DynamoDB, a new table's 12,000 read units", 12_000 / u[readUnits]},
		{"DynamoDB, the counter item's 1,000 write units", 1000 / u["counter "+writeUnits]},
		{"DynamoDB, the machines' 8 keys of 1,000 write units", 8 * 1000 / u["machine "+writeUnits]},
		{"DynamoDB, the fleet item's 3,000 read units", 3000 / u["fleet "+readUnits]},
		{"S3, a prefix's 3,500 puts and deletes", 3500 / (u["S3 PUT"] + u["S3 DELETE"])},
		{"S3, a prefix's 5,500 gets", 5500 / u["S3 GET"]},
		{"Lambda, a concurrency of 1,000", u.lambdaRate(1000)},
		{"API Gateway's 10,000 requests", 10_000 / u[requests]},
		{"Secrets Manager's 10,000 reads", 10_000 / u["GetSecretValue"]},
	}
}

// status is what the agent says of an ordinary host.
var status = api.Status{
	Hostname: "ip-192-0-2-10.ec2.internal", Addresses: []string{"192.0.2.10"}, OS: "Flatcar Container Linux by Kinvolk 4081.2.0 (Oklo)",
	SSHHostKey: "ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"+strings.Repeat("k", 32))),
}

// boot makes the requests of Ignition and then of the agent, and returns the name of the machine.
func (m *meter) boot(c *bootclient.Machine, signed bool) (name string) {
	ctx := m.t.Context()
	m.deliverEvents()
	Check(m.t, c.Fetch(ctx))
	m.deliverEvents()
	time.Sleep(2 * time.Millisecond) // so that the check-in has a time of its own, as it always has
	service := Must(c.Client())(m.t)
	checkin := api.CheckinRequest{Secret: c.Secret(), Key: c.Key, Status: &status}
	var answer api.CheckinResponse
	if signed {
		answer = Must(service.CheckInSigned(ctx, checkin, nil))(m.t) // the stack's stand-in asks for no signature
	} else {
		answer = Must(service.CheckIn(ctx, checkin))(m.t)
	}
	if !answer.Purged {
		m.t.Fatalf("the check-in gave %+v", answer)
	}
	if len(answer.Files) > 0 {
		m.report(c, answer.Name, api.StatusRequest{Status: status, FilesWritten: true})
	}
	return answer.Name
}

func (m *meter) report(c *bootclient.Machine, name string, report api.StatusRequest) {
	service := Must(c.Client())(m.t)
	Must(service.ReportStatus(m.t.Context(), name, c.Key, report))(m.t)
}

func costAndQuotas(t *testing.T) {
	m, config := newMeter(t), ignitionOf(typicalSize)
	m.instance = "arn:aws:sts::123456789012:assumed-role/node/i-0123456789abcdef0"
	apply := func(name string, options api.Options) *bootclient.Machine {
		return m.machine(t, Must(m.operator(t).ApplyFleet(t.Context(), name, api.ApplyFleetRequest{Config: config, FleetOptions: api.FleetOptions{Options: options}}))(t).Pointer)
	}
	member := apply("web", api.Options{})
	trusted := apply("workers", api.Options{
		RequireRole: "arn:aws:iam::123456789012:role/node", SecretFiles: []api.SecretFile{{Path: "/etc/join-token", Secret: "kindling/kindling/join-token"}},
	})
	m.boot(m.create(t, "warm-up", config), false)

	var name string
	single := m.count(func() { m.boot(m.create(t, "web-1", config), false) })
	fleet := m.count(func() { name = m.boot(member, false) })
	files := m.count(func() { m.boot(trusted, true) })
	// A report in a later minute is always written. Within this minute only a changed one is.
	moved := status
	moved.Addresses = []string{"192.0.2.11"}
	report := m.count(func() { m.report(member, name, api.StatusRequest{Status: moved}) })
	sweep := m.count(func() { m.trigger("Scheduled Event", nil) })

	row := func(name, format string, value func(usage) float64) {
		fmt.Fprint(table, name)
		for _, u := range []usage{single, fleet, files, report, sweep} {
			fmt.Fprintf(table, "\t"+format, value(u))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "\nCOUNTED\tONE MACHINE\tFLEET\tFLEET, SECRET FILE\tSTATUS REPORT\tIDLE SWEEP")
	for _, name := range []string{
		requests, s3Events, invocations, "GetItem", "PutItem", "UpdateItem", "Query", readUnits, writeUnits, indexUnits, largestItem,
		"S3 PUT", "S3 GET", "S3 DELETE", bundleBytes, "GetSecretValue", logBytes, seconds,
	} {
		row(name, "%.6g", func(u usage) float64 { return u[name] })
	}
	row("$ for 1,000", "%.4f", func(u usage) float64 { return 1000 * u.dollars() })
	fmt.Fprintf(table, "\nA month of status reports from 1,000 machines: $%.2f. Of idle sweeps, in DynamoDB: $%.3f.\n",
		1000*30*24*4*report.dollars(), 30*24*60*sweep.tableDollars())

	fmt.Fprintln(table, "\nBOOTS A SECOND THAT REACH A QUOTA\tFLEET\tFLEET, SECRET FILE")
	fmt.Fprintf(table, "Lambda, a new account's concurrency of 10\t%.0f\t%.0f\n", fleet.lambdaRate(10), files.lambdaRate(10))
	for i, q := range fleet.quotas() {
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\n", q.name, q.rate, files.quotas()[i].rate)
	}
	first := func(u usage) string {
		return slices.MinFunc(u.quotas(), func(a, b quota) int { return cmp.Compare(a.rate, b.rate) }).name
	}
	fmt.Fprintf(table, "\nFirst at the default quotas: %s. With a secret file: %s.\n", first(fleet), first(files))
}
