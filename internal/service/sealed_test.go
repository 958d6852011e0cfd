package service_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/service"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

var withApproval = api.Options{Approve: true}

func sealedEdition(n int, options api.Options) api.ApplyFleetRequest {
	req := edition(n)
	req.Options = options
	req.Seal = []string{api.SealAll}
	return req
}

func wantSealed(t *testing.T, m *bootclient.Machine, want []byte) {
	t.Helper()
	if got := Must(m.ReadSealed(t.Context()))(t); !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes that begin %.200q, want %d", len(got), got, len(want))
	}
}

func wantNotReleased(t *testing.T, m *bootclient.Machine, words ...string) {
	t.Helper()
	got, err := m.ReadSealed(t.Context())
	if !errors.Is(err, bootclient.ErrNotReleased) {
		t.Fatalf("got %d bytes and %v", len(got), err)
	}
	Contains(t, err.Error(), words...)
}

func TestASealedConfigIsReleasedUntilItIsConfirmed(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", sealedEdition(1, withTrust)).Pointer, w.credentials("ours", "one"))
	if len(m.Contents.Config) > 0 {
		t.Errorf("the bundle holds %q", m.Contents.Config)
	}
	for range 2 {
		wantSealed(t, m, edition(1).Config)
		w.Advance(machine.SealedReleaseLifetime / 3)
	}
	name := onlyMachine(w.World).Name
	Check(t, m.ConfirmFiles(t.Context(), name))
	wantNotReleased(t, m, "delivered")
	shown := w.Expect(name, api.StateRegistered, "created fetched checked-in files-released purged files-delivered")
	if shown.Trust != "nodes" || shown.Sealed.State != api.FilesDelivered || shown.SecretFiles != nil {
		t.Errorf("shown as %+v", shown)
	}
}

func TestASealedConfigIsWithheldAfterADayOrADayWithoutACheckin(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	pointer := w.Apply("f", sealedEdition(1, withTrust)).Pointer
	unconfirmed := fetched(w.World, pointer, w.credentials("ours", "one"))
	late := fetched(w.World, pointer, w.credentials("ours", "two"))
	wantSealed(t, unconfirmed, edition(1).Config)
	w.Advance(machine.SealedReleaseLifetime)
	wantNotReleased(t, unconfirmed, "within a day")
	wantNotReleased(t, late, "did not check in within a day")
}

func TestASealedConfigOutlastsAnOutageThatIsLongerThanTheWindow(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	m := fetched(w.World, w.Apply("f", sealedEdition(1, withTrust)).Pointer, w.credentials("ours", "one"))
	w.Apply("f", sealedEdition(2, withTrust))
	w.Advance(machine.SealedWait - time.Second)
	w.Sweep()
	w.Expect(onlyMachine(w.World).Name, api.StateExpired, "created fetched expired purged")
	wantSealed(t, m, edition(1).Config)
}

func TestAnAbandonedBootKeepsItsSealedRevisionForADay(t *testing.T) {
	t.Parallel()
	w := New(t)
	fetched(w, w.Apply("f", sealedEdition(1, withApproval)).Pointer, nil)
	w.Apply("f", sealedEdition(2, withApproval))
	w.Advance(machine.SealedWait + time.Minute)
	w.Sweep()
	if stored := w.Objects("fleets/f/"); len(stored) != 1 {
		t.Errorf("stored: %v", stored)
	}
}

func TestAnApplyThatWouldUnsealMustSaySo(t *testing.T) {
	t.Parallel()
	w := New(t)
	const file = `{"path":"%s","contents":{"source":"data:,` + Marker + `"}}`
	config := fmt.Appendf(nil, `{"ignition":{"version":"3.3.0"},"storage":{"files":[`+file+`,`+file+`]}}`,
		"/etc/a.key", "/etc/b.key")
	apply := func(config []byte, unseal bool, seal ...string) error {
		req := api.ApplyFleetRequest{Config: config, Unseal: unseal}
		req.Approve, req.Seal = true, seal
		return Err(w.Admin.ApplyFleet(t.Context(), "f", req))
	}
	Check(t, apply(config, false, "/etc/*.key"))
	Refused(t, apply(config, false), 409, api.ReasonWrongState, "`unseal`")
	Refused(t, apply(config, false, "/etc/a.key"), 409, api.ReasonWrongState, "`seal: /etc/*.key`", "`unseal`")
	if stored := w.Objects("fleets/f/"); len(stored) != 1 {
		t.Errorf("a refused apply left %v", stored)
	}

	// Other patterns may seal the same files, and a pattern may go with its file.
	Check(t, apply(config, false, "/etc/a.key", "/etc/b.key"))
	Check(t, apply([]byte(Ignition), false, "/etc/secret"))
	for range 2 {
		Check(t, apply([]byte(Ignition), true))
	}
}

func TestASealedConfigAndSecretFilesComeInSeparateAnswers(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	options := withSecretFile
	options.Trust = "nodes"
	m := fetched(w.World, w.Apply("f", sealedEdition(1, options)).Pointer, w.credentials("ours", "one"))
	wantSealed(t, m, edition(1).Config) // before the secret exists
	setSecret(w.World, joinToken)
	answer := Must(m.CheckIn(t.Context()))(t)
	wantFile(t, answer, joinToken)
	if answer.Sealed != nil {
		t.Error("the sealed config came unasked")
	}
}

func TestTheLargestConfigIsSealedAndFilledIn(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	req := sealedEdition(1, withTrust)
	req.Template = true
	req.Config = []byte("#!/bin/sh\n# @@machine.name@@ " + Marker + "\n")
	req.Config = append(req.Config, bytes.Repeat([]byte("\n"), provisioner.MaxConfig-100)...)
	m := fetched(w.World, w.Apply("f", req).Pointer, w.credentials("ours", "one"))
	name := onlyMachine(w.World).Name
	wantSealed(t, m, bytes.Replace(req.Config, []byte("@@machine.name@@"), []byte(name), 1))
}

func TestAPieceOutsideTheSealedConfig(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Machine(w.Apply("f", sealedEdition(1, withApproval)).Pointer)
	Must(w.Admin.ApproveMachine(t.Context(), w.Boot(m).Name, api.ApproveMachineRequest{}))(t)
	askFrom := func(from int) (api.CheckinResponse, error) {
		return w.Admin.CheckIn(t.Context(), api.CheckinRequest{Secret: m.Secret(), Key: m.Key, SealedFrom: &from})
	}
	Refused(t, Err(askFrom(-1)), 400, api.ReasonInvalidRequest, "sealedFrom")
	first, past := Must(askFrom(0))(t).Sealed, Must(askFrom(1<<40))(t).Sealed
	if len(past.Contents) > 0 || past.Next != 0 || past.Digest != first.Digest {
		t.Errorf("past the end: %+v", past)
	}
}

func TestAPodGetsNoSealedByte(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	w.setTrust("wider", w.tenantRule("ours", "theirs"))
	pointer := w.Apply("f", sealedEdition(1, withTrust)).Pointer
	nodeCredentials := w.credentials("ours", "one")
	node := fetched(w.World, pointer, nodeCredentials)
	wantSealed(t, node, edition(1).Config)

	for name, pointer := range map[string]string{
		"as a new machine":      pointer,
		"through another fleet": w.Apply("g", sealedEdition(1, withTrust)).Pointer,
		"through another trust": w.Apply("h", sealedEdition(1, api.Options{Trust: "wider"})).Pointer,
	} {
		t.Run(name, func(t *testing.T) {
			pod := fetched(w.World, pointer, nodeCredentials)
			Refused(t, Err(pod.ReadSealed(t.Context())), 409, api.ReasonConflict, "has already checked in")
		})
	}
	t.Run("with the node's own check-in secret", func(t *testing.T) {
		pod := *node
		pod.Key = strings.Repeat("0", len(node.Key))
		Refused(t, Err(pod.ReadSealed(t.Context())), 409, api.ReasonConflict, "another machine key")
	})
	wantRefusalCounts(w.World, "conflict latch 1")
}

func TestAnEC2InstanceHasOneLatchByEitherRoute(t *testing.T) {
	t.Parallel()
	for name, isRoleFirst := range map[string]bool{"role first": true, "trust first": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := trustWorld{World: New(t)}
			w.issuer = issuertest.New(t, w.Now)
			w.setTrust("nodes", api.TrustRule{Kind: api.TrustAWS, Issuer: w.issuer.URL, Roles: []string{role}})
			byTrust := func() error {
				sts := func(c api.Challenge) (string, error) {
					return w.sign(w.issuer.AWS(c.Audience, role, instance)), nil
				}
				m := fetched(w.World, w.Apply("f", sealedEdition(1, withTrust)).Pointer, sts)
				return Err(m.ReadSealed(t.Context()))
			}
			byRole := func() error {
				m := fetched(w.World, w.Apply("g", sealedEdition(1, api.Options{RequireRole: role})).Pointer, nil)
				req := api.CheckinRequest{Secret: m.Secret(), Key: m.Key, SealedFrom: new(0)}
				return Err(w.ClientAs(service.Caller{Identity: node}).CheckIn(t.Context(), req))
			}
			first, second := byTrust, byRole
			if isRoleFirst {
				first, second = byRole, byTrust
			}
			Check(t, first())
			Refused(t, second(), 409, api.ReasonConflict, instance)
		})
	}
}

func TestASealedRevisionIsKeptWhileItIsOwed(t *testing.T) {
	t.Parallel()
	w := New(t)
	m := w.Machine(w.Apply("f", sealedEdition(1, withApproval)).Pointer)
	name := w.Boot(m).Name
	w.Apply("f", sealedEdition(2, withApproval))
	w.Apply("f", sealedEdition(3, withApproval))
	wantRevisionsAfter := func(wait time.Duration, want int) {
		t.Helper()
		w.Advance(wait)
		w.Sweep()
		if stored := w.Objects("fleets/f/"); len(stored) != want {
			t.Fatalf("%d revisions are stored, want %d", len(stored), want)
		}
	}
	wantRevisionsAfter(30*24*time.Hour, 2)
	wantNotReleased(t, m, "owed")

	Must(w.Admin.ApproveMachine(t.Context(), name, api.ApproveMachineRequest{}))(t)
	wantRevisionsAfter(time.Hour, 2)
	wantSealed(t, m, edition(1).Config)

	Check(t, m.ConfirmFiles(t.Context(), name))
	wantRevisionsAfter(10*time.Minute, 1)
}

func TestASealedRevisionIsKeptIfItsMachinesCannotBeRead(t *testing.T) {
	t.Parallel()
	w := New(t)
	w.Apply("f", sealedEdition(1, withApproval))
	w.Apply("f", sealedEdition(2, withApproval))
	w.Advance(time.Hour)
	w.Fail("list", "machine")
	if overdue := w.Sweep(); overdue != 1 || len(w.Objects("fleets/f/")) != 2 {
		t.Errorf("%d overdue, with %v", overdue, w.Objects("fleets/f/"))
	}
}

func TestRevokingAFleetWithholdsItsSealedConfig(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	pointer := w.Apply("f", sealedEdition(1, withTrust)).Pointer
	afterRevoke := fetched(w.World, pointer, w.credentials("ours", "one"))
	afterRecreate := fetched(w.World, pointer, w.credentials("ours", "two"))
	wantSealed(t, afterRevoke, edition(1).Config)
	wantSealed(t, afterRecreate, edition(1).Config)

	Must(w.Admin.RevokeFleet(t.Context(), "f"))(t)
	wantNotReleased(t, afterRevoke, "revoked or deleted the fleet")
	Must(w.Admin.DeleteFleet(t.Context(), "f"))(t)
	w.Apply("f", sealedEdition(2, withTrust))
	wantNotReleased(t, afterRecreate, "revoked or deleted the fleet")
}

func TestNoFaultInACheckinLosesTheSealedConfig(t *testing.T) {
	t.Parallel()
	for _, call := range []string{
		"get trust/", "get latch/", "write latch/", "get machine/", "write machine/", "get fleet/",
		"get-object fleets/",
	} {
		for fault, inject := range faults {
			t.Run(call+"/"+fault, func(t *testing.T) {
				t.Parallel()
				w := newTrustWorld(t)
				m := fetched(w.World, w.Apply("f", sealedEdition(1, withTrust)).Pointer, w.credentials("ours", "one"))
				op, prefix, _ := strings.Cut(call, " ")
				inject(w.World, op, prefix)
				wantUnavailable(t, Err(m.ReadSealed(t.Context())))
				w.Heal()
				w.Apply("f", sealedEdition(2, withTrust))
				wantSealed(t, m, edition(1).Config)
			})
		}
	}
}

func TestASealThatCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	w := New(t)
	apply := func(config string, options api.Options, seal ...string) error {
		req := api.ApplyFleetRequest{Config: []byte(config)}
		req.Options, req.Seal = options, seal
		return Err(w.Admin.ApplyFleet(t.Context(), "f", req))
	}
	for words, err := range map[string]error{
		"needs `trust`, `requireRole` or `approve`": apply(CloudInit, api.Options{}, api.SealAll),
		"`seal: all`": apply(CloudInit, withApproval, "/etc/secret"),
		"/etc/other":  apply(Ignition, withApproval, "/etc/secret", "/etc/other"),
		"on one line": apply(Ignition, withApproval, "/etc/secret\n"),
		"empty":       apply(Ignition, withApproval, ""),
	} {
		Refused(t, err, 400, api.ReasonInvalidRequest, words)
	}
	tooMany := slices.Repeat([]string{"/etc/secret"}, 257)
	Refused(t, apply(Ignition, withApproval, tooMany...), 413, api.ReasonTooLarge, "use globs")
	if len(w.Fleets()) > 0 || len(w.Objects("")) > 0 {
		t.Error("a refused apply stored something")
	}
}
