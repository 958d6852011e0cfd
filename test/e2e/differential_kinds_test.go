//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
)

// configKind is one kind of config that people boot.
type configKind struct {
	name string
	trial
	fleet bool
	// proof is text that the snapshot has under proofKey, or else in the trace, after two direct boots.
	// It shows that the comparison is not one of two boots that did nothing.
	proof, proofKey string
}

// tracingScript returns a script that writes the label and its own path to the trace.
func tracingScript(label string) string {
	return fmt.Sprintf("#!/bin/sh\necho \"%s $0\" >>%s\n", label, traceFile)
}

// mimeOf returns a MIME document. Each part is its type, any more headers, an empty line and its body.
func mimeOf(parts ...string) string {
	const delimiter = "\n--next\nContent-Type: "
	return "Content-Type: multipart/mixed; boundary=next\nMIME-Version: 1.0\n" +
		delimiter + strings.Join(parts, delimiter) + "\n--next--\n"
}

func namedPart(contentType, name, body string) string {
	return fmt.Sprintf("%s\nContent-Disposition: attachment; filename=%q\n\n%s", contentType, name, body)
}

// everyStageConfig also traces what a command inherits, since Kindling's code runs in cloud-init's own process.
const everyStageConfig = `#cloud-config
timezone: Europe/Oslo
manage_etc_hosts: localhost
bootcmd:
  - (echo bootcmd; umask; pwd; env | sort; echo /etc/app/*) >>/trace
write_files:
  - {path: /etc/app/early, content: "grüße, 世界", permissions: "0640"}
  - {path: /etc/app/late, content: late, defer: true}
runcmd:
  - (echo "runcmd $0"; umask; pwd; env | sort; echo /etc/app/*) >>/trace
  - ln -s early /etc/app/link
`

const ownModulesConfig = `#cloud-config
cloud_final_modules: [[write_files_deferred, always]]
write_files: [{path: /trace, content: "deferred\n", defer: true, append: true}]
runcmd: [echo no module runs this >>/trace]
`

const flatcarConfig = `#cloud-config
coreos: {units: [{name: app.service, command: start}]}
write_files: [{path: /trace, content: written}]
`

const jinjaConfig = `## template: jinja
#cloud-config
runcmd: ["echo {{ ds.meta_data.instance_id }} {{ v1.instance_id }} >>/trace"]
`

var onePartMIME = "Content-Type: text/x-shellscript\nMIME-Version: 1.0\n\n" + tracingScript("only")

var unclosedMIME = strings.TrimSuffix(mimeOf("text/x-shellscript\n\n"+tracingScript("last")), "\n--next--\n")

const archiveWithRemark = `#cloud-config-archive
- ask the platform team before changing this
- "#!/bin/sh\necho \"archived $0\" >>/trace\n"
- content: "bootcmd: [echo bootcmd >>/trace]"
`

const scriptClaimingHandler = `#part-handler
def list_types():
    return ["text/x-shellscript"]

def handle_part(data, content_type, filename, payload):
    with open("/trace", "a") as trace:
        print("handler", content_type, filename, file=trace)
`

var scriptsOfEveryFrequency = mimeOf(
	namedPart("text/x-shellscript-per-instance", "workload.sh", tracingScript("instance")),
	"text/x-shellscript-per-boot\n\n"+tracingScript("boot"),
	"text/x-shellscript-per-once\n\n"+tracingScript("once"),
	namedPart("text/x-shellscript", "0-setup.sh", tracingScript("early")),
	"text/cloud-boothook\n\n"+tracingScript("boothook"),
	"text/x-shellscript\n\n"+tracingScript("unnamed"),
)

var cloudInitKinds = []configKind{
	{name: "every stage", trial: trial{config: everyStageConfig}, proof: "/etc/app/early /etc/app/late"},
	{name: "script", trial: trial{config: tracingScript("alone")}, proof: "scripts/part-001"},
	{name: "script that fails", trial: trial{config: "#!/bin/sh\nexit 3\n"}, proof: "Failed", proofKey: warningsKey},
	{name: "scripts of every frequency", trial: trial{config: scriptsOfEveryFrequency}, proof: "per-once/part-003"},
	{name: "own final modules", trial: trial{config: ownModulesConfig}, proof: "deferred\ndeferred\n"},
	{name: "every boot", trial: trial{config: "#cloud-config\nbootcmd: [echo boot >>/trace]\n"}, proof: "boot\nboot\n"},
	{name: "for Flatcar", trial: trial{config: flatcarConfig}, proof: "written"},
	{name: "Jinja", trial: trial{config: jinjaConfig}, proof: "i-first"},
	{name: "MIME of one part in gzip", trial: trial{config: gzipText(onePartMIME)}, proof: "scripts/part-001"},
	{
		name:  "include",
		trial: trial{config: "#include-once\nfile:///srv/more\n", beforeFirstBoot: addIncludedFile},
		proof: "per-once/part-003",
	},
	{name: "archive with a remark", trial: trial{config: archiveWithRemark}, proof: "scripts/part-002"},
	{
		name:  "noexec var",
		trial: trial{config: "#cloud-config\nwrite_files: [{path: /trace, content: x}]\n", beforeFirstBoot: forbidExec},
		proof: "\nx",
	},
	{
		name: "curl from runcmd",
		trial: trial{
			config:          "#cloud-config\nruncmd: ['cp /opt/curl /opt/bin/ && echo installed >>/trace']\n",
			beforeFirstBoot: uninstallCurl,
		},
		proof: "installed",
	},
	{name: "no last boundary", trial: trial{config: unclosedMIME}, proof: "last"},
	{
		name:  "empty script part",
		trial: trial{config: mimeOf("text/x-shellscript\n\n"+tracingScript("full"), "text/x-shellscript\n\n")},
		proof: "full",
	},
	{
		name: "handler that claims scripts",
		trial: trial{
			config: mimeOf("text/part-handler\n\n"+scriptClaimingHandler, "text/x-shellscript\n\n"+tracingScript("x")),
		},
		proof: "handler text/x-shellscript part-002",
	},
	{
		name:  "fleet with vendor data and a clone",
		trial: trial{config: scriptsOfEveryFrequency, beforeFirstBoot: addVendorData, beforeSecondBoot: becomeClone},
		fleet: true,
		proof: "scripts/vendor/part-001",
	},
}

func forbidExec(h *host) { h.noexecVar = true }

// uninstallCurl leaves a copy in /opt, which stands in for the package.
func uninstallCurl(h *host) {
	h.noCurl = true
	check(h.t, os.MkdirAll(h.root+"/opt/bin", 0o755))
	writeFile(h.t, h.root+"/opt/curl", readFile(h.t, "/usr/bin/curl"), 0o755)
}

func addVendorData(h *host) { h.write(seedDir+"vendor-data", tracingScript("vendor")) }

func addIncludedFile(h *host) { h.write("/srv/more", scriptsOfEveryFrequency) }

func becomeClone(h *host) { h.write(seedDir+"meta-data", "instance-id: i-clone\n") }

const ignitionWithEverything = `{
  "ignition": {"version": "3.3.0", "config": {"merge": [{"source":
    "data:,%7B%22ignition%22:%7B%22version%22:%223.0.0%22%7D,%22storage%22:%7B%22files%22:%5B%7B%22path%22:` +
	`%22/etc/app/merged%22%7D%5D%7D%7D"}]}},
  "storage": {
    "directories": [{"path": "/etc/app", "mode": 488}],
    "files": [
      {"path": "/etc/app/key", "mode": 384, "contents": {"source": "data:,gr%C3%BC%C3%9Fe"}},
      {"path": "/etc/hosts", "append": [{"source": "data:,10.0.0.1%20peer%0A"}]}
    ],
    "links": [{"path": "/etc/app/link", "target": "key"}]
  },
  "systemd": {"units": [
    {"name": "app.service", "enabled": true,
     "contents": "[Unit]\nAfter=network-online.target\n[Service]\nExecStart=/bin/true\n` +
	`[Install]\nWantedBy=multi-user.target\n",
     "dropins": [{"name": "limits.conf", "contents": "[Service]\nLimitNOFILE=4096\n"}]},
    {"name": "unwanted.service", "mask": true}
  ]}
}`

const ignitionWithMachineID = `{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/etc/machine-id",
  "mode": 292, "overwrite": true, "contents": {"source": "data:,5f1c0a7e9b3d4c62a8e07d14b6f2c935%0A"}}]}}`

var ignitionKinds = []configKind{
	{name: "everything", trial: trial{config: ignitionWithEverything}, proof: "enable app", proofKey: presetFile},
	{name: "fleet", trial: trial{config: ignitionWithEverything}, fleet: true, proof: "peer", proofKey: "/etc/hosts"},
	{name: "machine ID", trial: trial{config: ignitionWithMachineID}, proof: "5f1c", proofKey: "/etc/machine-id"},
	{name: "oldest spec", trial: trial{config: ignitionConfig("3.0.0")}, proof: marker, proofKey: "/etc/secret"},
}

func TestDifferentialKindsOfConfig(t *testing.T) {
	t.Parallel()
	for _, provisioner := range cloudInitPeers {
		for _, kind := range cloudInitKinds {
			kind.run(t, provisioner)
		}
	}
	for _, kind := range ignitionKinds {
		kind.run(t, ignitionPeer)
	}
}

func (k configKind) run(t *testing.T, provisioner string) {
	k.provisioner = provisioner
	t.Run(k.name+"/"+provisioner, func(t *testing.T) {
		t.Parallel()
		s := startServe(t, t.TempDir())
		pointer := s.pointerTo(k.config, k.fleet)
		direct := k.expectSameBoots(t, pointer)
		key := cmp.Or(k.proofKey, traceFile)
		contains(t, key, direct[1][key], k.proof)
		s.expectAllRegistered()
	})
}

// Only Flatcar's Ignition knows the scheme oem, so Debian's must refuse the config both ways and write nothing.
func TestDifferentialConfigThatIgnitionRefuses(t *testing.T) {
	t.Parallel()
	const config = `{"ignition": {"version": "3.3.0"},
	  "storage": {"files": [{"path": "/etc/app.conf", "contents": {"source": "oem:///app.conf"}}]}}`
	s := startServe(t, t.TempDir())
	pointer := s.create("node", config)
	direct := trial{config: config, provisioner: ignitionPeer}.expectSameBoots(t, pointer)
	equal(t, "Ignition's exit code", direct[0][exitCodeKey], "1")
}
