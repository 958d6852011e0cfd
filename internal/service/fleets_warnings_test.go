package service_test

import (
	"strings"
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestAFleetSaysWhatAReaderOfItsUserDataGets(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	sealedFiles := fleetWith(api.Options{Trust: "nodes", Approve: true})
	sealedFiles.Seal = []string{"/etc/sec*"}
	guardedFiles := withSecretFile
	guardedFiles.RequireRole = role
	for name, c := range map[string]struct {
		req   api.ApplyFleetRequest
		words []string
	}{
		"open":       {fleetWith(api.Options{Cluster: "prod"}), []string{"the whole config", "read its directory"}},
		"files":      {fleetWith(guardedFiles), []string{"the whole config", role + " gets the secret files"}},
		"cloud-init": {sealedEdition(1, withApproval), []string{"none of the config", "approves gets the config"}},
		"ignition":   {sealedFiles, []string{"but the files that match /etc/sec*", "trust nodes", "approves it"}},
	} {
		Contains(t, w.Apply(name, c.req).Fleet.Exposure, c.words...)
		Contains(t, Must(w.Admin.Fleet(t.Context(), name))(t).Exposure, c.words...)
	}
	Contains(t, Must(w.Admin.RevokeFleet(t.Context(), "open"))(t).Exposure, "gets nothing")
}

func TestApplyWarnsOfAReadableSecretWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	w := New(t)
	const joinToken = "k3v9qx.7hd02mzp41rwc8ne"
	w.Secret(joinToken)
	req := sealedEdition(1, withApproval)
	req.Config = []byte("#!/bin/sh\nkubeadm join 192.0.2.1:6443 --token " + joinToken + "\n")
	if warnings := w.Apply("sealed", req).Warnings; len(warnings) > 0 {
		t.Errorf("when sealed: %q", warnings)
	}
	req.Seal = nil
	warning := strings.Join(w.Apply("open", req).Warnings, "\n")
	Contains(t, warning, "token", "`seal: all`")
	if strings.Contains(warning, "k3v9qx") {
		t.Errorf("the warning quotes the token: %s", warning)
	}
}

func TestApplyWarnsWhenTheSealOrTheTrustChanges(t *testing.T) {
	t.Parallel()
	w := newTrustWorld(t)
	apply := func(req api.ApplyFleetRequest) string { return strings.Join(w.Apply("f", req).Warnings, "\n") }
	apply(edition(1))
	Contains(t, apply(sealedEdition(1, withTrust)), "may have the earlier config", "fleet rotate f --grace 0")
	if warning := apply(sealedEdition(2, withTrust)); warning != "" {
		t.Errorf("for a new config alone: %s", warning)
	}
}

func TestAPointerThatCannotCarryTheProxyIsWarnedOf(t *testing.T) {
	t.Parallel()
	w := New(t)
	req := api.ApplyFleetRequest{Config: []byte(`{"ignition":{"version":"3.0.0"}}`)}
	w.Apply("direct", req)
	req.Proxy = "http://proxy.example:3128"
	w.Apply("f", req)
	req.Config = []byte(`{"ignition":{"version":"3.4.0"}}`)
	Contains(t, w.Apply("direct", req).Pointer, req.Proxy) // A new proxy changes the pointer anyway.
	Contains(t, strings.Join(w.Apply("f", req).Warnings, "\n"), "neither the proxy", "kindling fleet rotate f")
	Contains(t, Must(w.Admin.RotateFleet(t.Context(), "f", withGrace(time.Hour)))(t).Pointer, req.Proxy)
	wantWarnings(t, w.Apply("f", req).Warnings)
}
