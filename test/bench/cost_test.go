//go:build bench

package bench

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
)

// These are the list prices in us-east-1, in dollars for one, with no free tier.
const (
	priceRequest    = 1.00 / 1e6 // HTTP API
	priceInvocation = 0.20 / 1e6
	priceGBSecond   = 0.0000133334 // arm64
	priceReadUnit   = 0.125 / 1e6
	priceWriteUnit  = 0.625 / 1e6
	priceS3Put      = 0.005 / 1e3 // a delete is free
	priceS3Get      = 0.0004 / 1e3
	priceS3Event    = 1.00 / 1e6 // EventBridge
	priceBusEvent   = 1.00 / 1e6
	priceSecretCall = 0.05 / 1e4
	priceLogByte    = 0.50 / (1 << 30)
)

// These are the bytes that AWS itself is assumed to log.
const (
	assumedLambdaLogBytes = 300 // the START, END and REPORT lines of an invocation
	assumedAccessLogBytes = 250 // a line of the API's access log
)

func (u usage) tableDollars() float64 {
	return u[readUnits]*priceReadUnit + (u[writeUnits]+u[indexUnits]+u[auditUnits])*priceWriteUnit
}

// eventDollars is the most that publishing adds: it takes each record of the stream to have an invocation to itself,
// and each event a call. Lambda's reads of a stream are free.
func (u usage) eventDollars(t *testing.T) float64 {
	seconds := u[streamRecords]*assumedOwnWork + u[busEvents]*assumedOtherCall
	publish := usage{invocations: u[streamRecords], gbSeconds: seconds * memorySizeInTemplate(t, "Publish") / 1024}
	return publish.dollars() + u[busEvents]*priceBusEvent
}

// share is what one of AWS's services charges.
type share struct {
	service string
	dollars float64
}

func (u usage) shares() []share {
	logged := u[logBytes] + u[invocations]*assumedLambdaLogBytes + u[requests]*assumedAccessLogBytes
	return []share{
		{"API Gateway", u[requests] * priceRequest},
		{"Lambda", u[invocations]*priceInvocation + u[gbSeconds]*priceGBSecond},
		{"DynamoDB", u.tableDollars()},
		{"S3 and its events", u["S3 PUT"]*priceS3Put + u["S3 GET"]*priceS3Get + u[s3Events]*priceS3Event},
		{"Secrets Manager", (u["GetSecretValue"] + u["DescribeSecret"]) * priceSecretCall},
		{"logs", logged * priceLogByte},
	}
}

func (u usage) dollars() (total float64) {
	for _, s := range u.shares() {
		total += s.dollars
	}
	return total
}

const nodeRole = "arn:aws:iam::123456789012:role/node"

var oneSecretFile = []api.SecretFile{{Path: "/etc/join-token", Secret: "kindling/kindling/join-token"}}

// sampleHostKey is an Ed25519 public key in SSH's wire format.
var sampleHostKey = []byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20" + strings.Repeat("k", 32))

// typicalStatus is what the agent says of an ordinary host.
var typicalStatus = api.Status{
	Hostname:   "ip-192-0-2-10.ec2.internal",
	Addresses:  []string{"192.0.2.10"},
	OS:         "Flatcar Container Linux by Kinvolk 4081.2.0 (Oklo)",
	SSHHostKey: "ssh-ed25519 " + base64.StdEncoding.EncodeToString(sampleHostKey),

	HardwareHash: strings.Repeat("0", 64),
}

func measureCostAndQuotas(t *testing.T) {
	m := newMeter(t)
	m.invokePurge("Scheduled Event", nil) // The first sweep does more than the rest, and a create before it too.
	config := ignitionOfSize(typicalSize)
	web := m.newFleetMachine("web", config, api.FleetOptions{})
	worker := m.newSecretFileMachine()
	m.boot(m.createMachine(t, "warm-up", config), unsignedCheckin)

	singleBoot := m.usageOf(func() { m.boot(m.createMachine(t, "web-1", config), unsignedCheckin) })
	fleetBoot := m.usageOf(func() { m.boot(web, unsignedCheckin) })
	secretFileBoot := m.usageOf(func() { m.boot(worker, signedCheckin) })
	idleSweep := m.usageOf(func() { m.invokePurge("Scheduled Event", nil) })

	fmt.Fprintln(table, "\nCOUNTED\tONE MACHINE\tFLEET\tFLEET, SECRET FILE\tIDLE SWEEP")
	printUsage(t, singleBoot, fleetBoot, secretFileBoot, idleSweep)
	const sweepsPerMonth = 30 * 24 * 60
	fmt.Fprintf(table, "\nA month of idle sweeps, in DynamoDB: $%.3f.\n", sweepsPerMonth*idleSweep.tableDollars())
	printQuotas(fleetBoot, secretFileBoot)
}

// newFleetMachine applies a fleet, and returns a machine with its pointer.
func (m *meter) newFleetMachine(fleetName string, config []byte, options api.FleetOptions) *bootclient.Machine {
	req := api.ApplyFleetRequest{Config: config, FleetOptions: options}
	applied := Must(m.adminClient(m.t).ApplyFleet(m.t.Context(), fleetName, req))(m.t)
	return m.bootClient(m.t, applied.Pointer)
}

// newSecretFileMachine returns a machine that gets one secret file for a signed check-in.
func (m *meter) newSecretFileMachine() *bootclient.Machine {
	m.instanceARN = "arn:aws:sts::123456789012:assumed-role/node/i-0123456789abcdef0"
	options := api.Options{RequireRole: nodeRole, SecretFiles: oneSecretFile}
	return m.newFleetMachine("workers", ignitionOfSize(typicalSize), api.FleetOptions{Options: options})
}

func printUsage(t *testing.T, columns ...usage) {
	printRow := func(label, format string, value func(usage) float64) {
		fmt.Fprint(table, label)
		for _, u := range columns {
			fmt.Fprintf(table, "\t"+format, value(u))
		}
		fmt.Fprintln(table)
	}
	for _, name := range []string{
		requests, s3Events, invocations,
		"GetItem", "PutItem", "UpdateItem", "Query", readUnits, writeUnits, indexUnits, auditUnits, largestItem,
		"S3 PUT", "S3 GET", "S3 DELETE", bundleBytes,
		"GetSecretValue", "DescribeSecret", logBytes, lambdaSeconds, streamRecords, busEvents,
	} {
		printRow(name, "%.6g", func(u usage) float64 { return u[name] })
	}
	for i, s := range columns[0].shares() {
		printRow("$ for 1,000, "+s.service, "%.4f", func(u usage) float64 { return 1000 * u.shares()[i].dollars })
	}
	printRow("$ for 1,000", "%.4f", func(u usage) float64 { return 1000 * u.dollars() })
	printRow("$ for 1,000, most that events add", "%.4f", func(u usage) float64 { return 1000 * u.eventDollars(t) })
}

const unsignedCheckin, signedCheckin = false, true

// boot makes the requests of Ignition and then of the agent, and returns the name of the machine.
func (m *meter) boot(c *bootclient.Machine, signed bool) (name string) {
	m.fetch(c)
	if signed {
		c.HTTP.Transport = signedCheckins{c.HTTP.Transport}
	}
	service := Must(c.Client())(m.t)
	checkin := api.CheckinRequest{Secret: c.Secret(), Key: c.Key, Status: &typicalStatus}
	answer := Must(service.CheckIn(m.t.Context(), checkin))(m.t)
	if !answer.Purged {
		m.t.Fatalf("the check-in gave %+v", answer)
	}
	if len(answer.Files) > 0 {
		m.confirmRelease(c, answer.Name)
	}
	m.reportOutcome(c, answer.Name)
	return answer.Name
}

func (m *meter) fetch(c *bootclient.Machine) {
	m.deliverEvents()
	Check(m.t, c.Fetch(m.t.Context()))
	m.deliverEvents()
	time.Sleep(2 * time.Millisecond) // A real check-in never has the same timestamp as its fetch.
}

func (m *meter) confirmRelease(c *bootclient.Machine, name string) {
	m.reportStatus(c, name, api.StatusRequest{Status: typicalStatus, FilesWritten: true})
}

func (m *meter) reportOutcome(c *bootclient.Machine, name string) {
	provisioned := typicalStatus
	provisioned.Outcome = api.OutcomeOK
	m.reportStatus(c, name, api.StatusRequest{Status: provisioned})
}

func (m *meter) reportStatus(c *bootclient.Machine, name string, report api.StatusRequest) {
	service := Must(c.Client())(m.t)
	Must(service.ReportStatus(m.t.Context(), c.Credential(name), report))(m.t)
}
