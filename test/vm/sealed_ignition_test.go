//go:build vm

package vm

import (
	"encoding/json"
	"testing"

	"kindling/api"
)

const sealedKeyPath = "/etc/app/keys/key"

// The service has no ordering of its own, and runs as the file's owner.
const sealedKeyReader = `[Service]
Type=oneshot
RemainAfterExit=yes
User=daemon
StateDirectory=reader
ExecStart=/bin/cp ` + sealedKeyPath + ` /var/lib/reader/copy

[Install]
WantedBy=multi-user.target
`

// The power is cut as the service hears that the files are written, so the disk has the only copy that is left.
func TestSealedIgnitionFilesOutlastAPowerCut(t *testing.T) {
	forEach(t, []setup{{ignition, fleet}}, func(t *testing.T, s setup) {
		type object = map[string]any
		text, err := json.Marshal(object{
			"ignition": object{"version": "3.3.0"},
			"storage": object{"files": []object{{
				"path": sealedKeyPath, "mode": 0o400, "user": object{"name": "daemon"}, "group": object{"name": "adm"},
				"contents": object{"source": "data:," + secretValue},
			}}},
			"systemd": object{"units": []object{
				{"name": "reader.service", "enabled": true, "contents": sealedKeyReader},
			}},
		})
		check(t, err)
		svc := startService(t, kindlingProgram)
		pointer := svc.newPointer(s.kind, string(text), "--approve", "--seal", "/etc/app/keys/*")
		tr := &trial{t: t, guest: newGuest(t, s.system, pointer), service: svc}

		tr.kernelArguments = []string{keepWritesInMemory}
		confirmed, cut := make(chan struct{}, 1), make(chan struct{})
		tr.gateway.at(moment{report, answered}, func() {
			confirmed <- struct{}{}
			select {
			case <-cut:
			case <-t.Context().Done():
			}
		})
		tr.powerOn()
		tr.awaitConsole("is unapproved")
		contains(t, "the reader's job", tr.run("systemctl list-jobs reader.service | cat").stdout, "waiting")
		equal(t, "copies before the approval", tr.run("grep -rls "+secretValue+" /etc /run/ignition.json").stdout, "")
		tr.approve()
		tr.await("the confirmation", often, func() bool { return len(confirmed) > 0 })
		tr.cutPower()
		close(cut)
		equal(t, "the release", tr.machine().Sealed.State, api.FilesDelivered)

		tr.kernelArguments = nil
		tr.powerOn()
		equal(t, "the outcome", tr.awaitOutcome().Outcome, "ok")
		tr.expectCheckedIn()
		equal(t, "what the service read", tr.read("/var/lib/reader/copy"), secretValue)
		equal(t, "the mode and owner", tr.run("stat -c '%a %U %G' "+sealedKeyPath).stdout, "400 daemon adm\n")
	})
}
