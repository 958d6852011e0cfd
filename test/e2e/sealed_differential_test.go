//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kindling/api"
)

// kubeadmConfig has the shape of what Cluster API's kubeadm provider generates for a worker.
const kubeadmConfig = `## template: jinja
#cloud-config

bootcmd:
  - "echo boot of {{ v1.instance_id }} >>/trace"
write_files:
-   path: /etc/kubernetes/pki/ca.key
    owner: root:root
    permissions: '0600'
    content: |
      ` + marker + `
-   path: /run/kubeadm/kubeadm-join-config.yaml
    owner: root:root
    permissions: '0640'
    content: |
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      discovery:
        bootstrapToken:
          apiServerEndpoint: 192.0.2.10:6443
          token: abcdef.0123456789abcdef
      kind: JoinConfiguration
      nodeRegistration:
        name: '{{ ds.meta_data.instance_id }}'
-   path: /run/cluster-api/placeholder
    owner: root:root
    permissions: '0640'
    content: "grüße, 世界"
runcmd:
  - kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml &&
    echo success >/run/cluster-api/bootstrap-success.complete
`

func installKubeadm(h *host) {
	h.install("kubeadm", `(echo "kubeadm $*"; umask; env | sort; cat "$3") >>/trace`)
}

var partsByLaunchIndex = mimeOf(
	"text/x-shellscript\nLaunch-Index: 0\n\n"+tracingScript("zero"),
	"text/x-shellscript\nLaunch-Index: 1\n\n"+tracingScript("one"),
	"text/cloud-config\n\n#cloud-config\nbootcmd: [echo first >>/trace]\n",
	"text/cloud-config\nMerge-Type: list(append)+dict(recurse_array)\n\n"+
		"#cloud-config\nbootcmd: [echo merged >>/trace]\n",
)

// largestCloudInitConfig returns a script of exactly 4 MiB, in which no two lines are alike.
func largestCloudInitConfig() string {
	const size = 4 << 20
	var b strings.Builder
	b.WriteString("#!/bin/sh\nwc -c <\"$0\" >>/trace\nexit\n")
	for line := 0; b.Len() < size; line++ {
		fmt.Fprintf(&b, "%099d\n", line)
	}
	return b.String()[:size]
}

// sealedKinds run on both versions of cloud-init.
var sealedKinds = []configKind{
	{name: "kubeadm", trial: trial{config: kubeadmConfig, beforeFirstBoot: installKubeadm}, proof: "name: 'i-first'"},
	{
		name:  "launch index and merging",
		trial: trial{config: partsByLaunchIndex, metaData: "launch-index: 1\n"},
		proof: "first\nmerged\none",
	},
}

// kindsToSeal name those of cloudInitKinds that are also booted sealed. The versions of cloud-init take turns.
var kindsToSeal = []string{
	"every stage", "MIME of one part in gzip", "include", "archive with a remark", "noexec var",
	"handler that claims scripts", "fleet with vendor data and a clone",
}

func TestDifferentialSealedConfigs(t *testing.T) {
	t.Parallel()
	for _, provisioner := range cloudInitPeers {
		for _, kind := range sealedKinds {
			kind.runSealed(t, provisioner)
		}
	}
	for i, name := range kindsToSeal {
		found := slices.IndexFunc(cloudInitKinds, func(k configKind) bool { return k.name == name })
		cloudInitKinds[found].runSealed(t, cloudInitPeers[i%len(cloudInitPeers)])
	}
	largest := configKind{name: "4 MiB", trial: trial{config: largestCloudInitConfig()}, proof: "4194304"}
	largest.runSealed(t, cloudInitPeers[1])
}

func (k configKind) runSealed(t *testing.T, provisioner string) {
	k.provisioner = provisioner
	t.Run(k.name+"/"+provisioner, func(t *testing.T) {
		t.Parallel()
		s := startServe(t, t.TempDir())
		pointer := s.applyFleet(k.config, "--seal", "all", "--approve")
		s.approveEveryMachine()
		direct := k.expectSameBoots(t, pointer)
		key := cmp.Or(k.proofKey, traceFile)
		contains(t, key, direct[1][key], k.proof)
		s.expectAllRegistered()
	})
}

// approveEveryMachine acts as an operator who approves whatever asks, until the test ends.
func (s *serveProcess) approveEveryMachine() {
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	unapproved := api.MachineFilter{States: []api.State{api.StateUnapproved}}
	s.t.Cleanup(func() {
		stop()
		<-stopped
	})
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			for m, err := range s.admin.Machines(ctx, unapproved) {
				if err == nil {
					_, err = s.admin.ApproveMachine(ctx, m.Name, api.ApproveMachineRequest{})
				}
				if err != nil && ctx.Err() == nil {
					s.t.Errorf("approving: %v", err)
				}
			}
		}
	}()
}
