//go:build e2e

package e2e

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"kindling/api"
)

// markerForms are the marker, and what it is in base64 at each of the three offsets.
func markerForms() []string {
	forms := []string{marker}
	for offset := range 3 {
		whole := marker[offset:][:(len(marker)-offset)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole)))
	}
	return forms
}

// sightings boots a host, and returns its result and the places where it saw a sealed byte: a reply of the
// service, or a file on its disk. The bundle is among the files, because the provisioner writes it out.
func (s *stack) sightings(h *host, boot func() result) (r result, places []string) {
	s.t.Helper()
	var mu sync.Mutex
	note := func(place string, data []byte, more ...string) {
		mu.Lock()
		defer mu.Unlock()
		for _, form := range append(markerForms(), more...) {
			if bytes.Contains(data, []byte(form)) {
				places = append(places, place)
				return
			}
		}
	}
	s.gateway.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		note("a reply", reply.Body.Bytes(), "sealed base64:", "sealed-digest")
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	r = boot()
	s.gateway.intercept(nil)
	note("the output", []byte(r.output()))
	check(s.t, filepath.WalkDir(h.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		note(strings.TrimPrefix(path, h.root), data)
		return err
	}))
	return r, places
}

// expectUnsealed boots the node. It also shows that sightings finds what a pod must not get.
func (s *stack) expectUnsealed(n *node, pointer string) {
	s.t.Helper()
	r, places := s.sightings(n.host, func() result { return n.provision(pointer) })
	r.exits(s.t, 0)
	equal(s.t, "the node's file", n.read("/etc/secret"), marker)
	contains(s.t, "where the node saw its config", strings.Join(places, ", "), "a reply")
	contains(s.t, "where the node saw its config", strings.Join(places, ", "), "/etc/secret")
}

// expectPodRefused boots a pod of the node from an Ignition pointer, which gives it a fresh bundle. The pod adds
// the settings to those of its agent.
func (s *stack) expectPodRefused(n *node, pointer, settings, refusal string) {
	s.t.Helper()
	pod := n.startPod()
	r, places := s.sightings(pod, func() result {
		pod.ignite(pointer).exits(s.t, 0)
		pod.write("/etc/kindling/agent.env", pod.read("/etc/kindling/agent.env")+settings+"\n")
		return pod.startUnit(checkinUnit)
	})
	equal(s.t, "where the pod saw a sealed byte", strings.Join(places, ", "), "")
	contains(s.t, "the pod's output", r.exits(s.t, 1).output(), refusal)
}

const (
	isLatched  = "409 from /v1/checkin"
	isUnproven = "403 from /v1/checkin"

	// These settings choose the agent's proof, whatever the bundle says.
	withNoProof   = "trust= sign_for="
	withSignature = "trust= sign_for=" + region
)

func TestAPodGetsNoSealedByte(t *testing.T) {
	forEachTrustKind(t, func(t *testing.T, kind trustKind) {
		s := newStack(t)
		n := newCloud(t, &s.gateway.signers).launch()
		instance := s.setTrust("nodes", kind, n)
		s.setTrust("others", kind, n)
		pointer := s.applySealedFleet("f", "--trust", "nodes")
		s.expectUnsealed(n, pointer)
		m := s.onlyMachine("--state", "registered")
		equal(t, "the instance", m.InstanceID, instance)

		s.expectPodRefused(n, pointer, "", isLatched)
		s.expectPodRefused(n, pointer, withNoProof, isUnproven)
		s.expectPodRefused(n, s.applySealedFleet("same-trust", "--trust", "nodes"), "", isLatched)
		s.expectPodRefused(n, s.applySealedFleet("other-trust", "--trust", "others"), "", isLatched)
		equal(t, "the registered machine", s.onlyMachine("--state", "registered").Name, m.Name)

		s.stdoutOf("machine", "delete", m.Name)
		s.expectPodRefused(n, pointer, "", isLatched)
		n.expectNoCredentialIn("the table and the log", s.tableAsText()+s.functions["register"].log())

		// Only the latch stood in the way.
		s.stdoutOf("latch", "open", instance, "--yes")
		reinstalled := n.startPod()
		reinstalled.provision(pointer).exits(t, 0)
		reinstalled.expectSecretFile("/etc/secret", marker)
	})
}

func TestAPodGetsNoSealedByteByTheOtherAWSRoute(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	c := newCloud(t, &s.gateway.signers)
	byToken, bySignature := c.launch(), c.launch()
	s.setTrust("nodes", awsTrust, byToken)
	trustPointer := s.applySealedFleet("by-trust", "--trust", "nodes")
	rolePointer := s.applySealedFleet("by-role", "--require-role", nodeRole)
	s.expectUnsealed(byToken, trustPointer)
	s.expectUnsealed(bySignature, rolePointer)

	s.expectPodRefused(byToken, rolePointer, "", isLatched)
	s.expectPodRefused(bySignature, trustPointer, "", isLatched)
	// Nor does one route's proof serve for the other's fleet.
	s.expectPodRefused(byToken, trustPointer, withSignature, isUnproven)
	s.expectPodRefused(bySignature, rolePointer, withNoProof, isUnproven)
	equal(t, "latches", len(s.latches()), 2)
}

func TestAPodGetsNoByteOfASealedCloudConfig(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	n := newCloud(t, &s.gateway.signers).launch()
	s.setTrust("nodes", awsTrust, n)
	config := "#cloud-config\nwrite_files: [{path: /etc/secret, content: " + marker + "}]\n"
	pointer := s.applyFleet(config, "--trust", "nodes", "--seal", "all")
	s.expectUnsealed(n, pointer)

	pod := n.startPod()
	r, places := s.sightings(pod, func() result { return pod.provision(pointer) })
	equal(t, "where the pod saw a sealed byte", strings.Join(places, ", "), "")
	contains(t, "the pod's output", r.output(), isLatched)
	equal(t, "conflicts of the pod", countEvents(s.onlyMachine("--state", "booting"), api.EventConflict), 1)
}
