// Package doctor checks a running service from the inside: whether its purges work, whether its
// fleets can boot and its trusts have their keys, whether its audit trail can be read, and how its
// bucket is set up. `kindling doctor` adds the checks that can only be made from the outside.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
)

const (
	defaultEventTimeout = 15 * time.Second
	maxEventTimeout     = 20 * time.Second
)

// Verdict is how one check came out.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// Finding is the result of one check. Unless it is OK, it has a fix.
type Finding struct {
	Check   string
	Verdict Verdict
	Detail  string
	Fix     string
}

func passed(format string, args ...any) Finding {
	return Finding{Verdict: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(detail, fix string) Finding { return Finding{Verdict: Warning, Detail: detail, Fix: fix} }

func failed(detail, fix string) Finding { return Finding{Verdict: Failed, Detail: detail, Fix: fix} }

// Diagnosis is the result of all the checks.
type Diagnosis struct {
	Findings []Finding
	// RequiredRoles are the roles that fleets and waiting machines require. The service cannot read IAM,
	// so the caller checks who may assume them.
	RequiredRoles []string
	// TrialSecret is the full name of store.TrialSecret.
	TrialSecret string
}

// Host is what the doctor needs to know of where the service runs.
type Host struct {
	// Bucket is nil where objects are files, which have no settings to check.
	Bucket store.BucketSettings
	// CheckRingIsWritable tries what a change of the key ring needs, and changes no key. It may be nil.
	CheckRingIsWritable func(context.Context) error
	// SecretPrefix is what the name of every secret begins with.
	SecretPrefix string
}

// Doctor checks one service.
type Doctor struct {
	service     *service.Service
	records     store.Records
	objects     store.Objects
	tryRing     func(context.Context) error
	bucket      store.BucketSettings
	trialSecret string
	checkRoles  bool
	now         func() time.Time
	random      io.Reader
}

// New makes a Doctor for the service that was made from the config.
func New(svc *service.Service, c service.Config, host Host) *Doctor {
	return &Doctor{
		service:     svc,
		records:     c.Records,
		objects:     c.Objects,
		tryRing:     host.CheckRingIsWritable,
		bucket:      host.Bucket,
		trialSecret: host.SecretPrefix + store.TrialSecret,
		checkRoles:  c.VerifiesAWSSignatures(),
		now:         c.Now,
		random:      c.Random,
	}
}

// examination is one run of the checks. Those that need the keys or the fleets share one read of each.
type examination struct {
	*Doctor
	eventTimeout  time.Duration
	keys          func() ([]service.KeyInfo, error)
	activeFleets  func() ([]*fleet.Fleet, error)
	requiredRoles []string
}

type check struct {
	name string
	run  func(context.Context) (Finding, error)
}

func (e *examination) checks() []check {
	checks := []check{
		{"key ring", e.checkRing},
		{"sweep", e.checkSweep},
		{"overdue purges", e.checkOverdue},
		{"fleets", e.checkFleets},
		{"trusts", e.checkTrusts},
		{"events", e.checkEvents},
		{"audit trail", e.checkTrail},
		{"members index", e.checkMembersIndex},
	}
	if e.bucket != nil {
		checks = append(checks, check{"bucket versioning", e.checkVersioning})
		checks = append(checks, check{"bucket lifecycle", e.checkLifecycle})
	}
	if e.checkRoles {
		checks = append(checks, check{"required roles", e.findRequiredRoles})
	}
	return checks
}

// Diagnose runs every check at once. The event timeout may be zero, for the default. A stint that is not the first
// goes on only with the checks that read every record or object, and has a finding for those that it has come to.
func (d *Doctor) Diagnose(ctx context.Context, eventTimeout time.Duration) (Diagnosis, error) {
	if eventTimeout > maxEventTimeout {
		return Diagnosis{}, refusal.New(refusal.InvalidRequest, "`eventTimeout` is at most %s", maxEventTimeout)
	}
	e := &examination{
		Doctor:       d,
		eventTimeout: cmp.Or(eventTimeout, defaultEventTimeout),
		keys:         sync.OnceValues(func() ([]service.KeyInfo, error) { return d.service.Keys.List(ctx) }),
		activeFleets: sync.OnceValues(func() ([]*fleet.Fleet, error) { return d.service.Fleets.Active(ctx) }),
	}
	var checks []check
	if !service.IsResumed(ctx) {
		checks = e.checks()
	}
	findings := make([]Finding, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() { findings[i] = c.finding(ctx) })
	}
	scanned := e.scanEverything(ctx)
	running.Wait()
	findings = append(findings, scanned...)
	return Diagnosis{Findings: findings, RequiredRoles: e.requiredRoles, TrialSecret: d.trialSecret}, nil
}

// finding runs the check. One that cannot be made has failed.
func (c check) finding(ctx context.Context) Finding {
	finding, err := c.run(ctx)
	if errors.Is(err, service.ErrRecordsLost) {
		cause, fix, _ := strings.Cut(service.ErrRecordsLost.Error(), ": ")
		finding = failed(cause, fix)
	} else if damaged, ok := errors.AsType[*store.DamagedError](err); ok {
		finding = damagedRecords([]*store.DamagedError{damaged})
	} else if err != nil {
		finding = failed("could not be checked: "+err.Error(),
			"if access was denied, look for a bucket, key or organization policy "+
				"that overrides the admin function's role")
	}
	finding.Check = c.name
	return finding
}
