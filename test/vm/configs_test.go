//go:build vm

package vm

import (
	"encoding/json"
	"fmt"
	"net/url"
)

// What the ordinary config does: it writes a file, and runs a job once. The job adds a line to another file.
const (
	settingsPath = "/etc/app/settings"
	settings     = "colour = green\n"
	jobLogPath   = "/var/lib/app-job.log"
	jobLog       = "ran\n"
)

// The ordinary config prints these on the console.
const (
	bootcmdRan = "config: bootcmd ran"
	jobRan     = "config: the job ran"
)

// config is the ordinary config, with a test's additions. Each command is one line of shell.
type config struct {
	afterBootcmd string // only for cloud-init
	afterJob     string
	withoutJob   bool   // only for cloud-init
	moreYAML     string // only for cloud-init
}

func (c config) render(s system) string {
	job := fmt.Sprintf("echo ran >>%s; echo %s >/dev/console; %s", jobLogPath, jobRan, c.afterJob)
	if s.ignition {
		return ignitionConfig(job)
	}
	bootcmd := fmt.Sprintf("echo %s >/dev/console; %s", bootcmdRan, c.afterBootcmd)
	text := fmt.Sprintf(cloudConfig, bootcmd, settingsPath, settings)
	if !c.withoutJob {
		text += fmt.Sprintf("runcmd:\n  - %q\n", job)
	}
	return text + c.moreYAML
}

const cloudConfig = `#cloud-config
bootcmd:
  - %q
write_files:
  - path: %s
    content: %q
`

const jobUnit = `[Unit]
Wants=network-online.target
After=network-online.target
ConditionFileNotEmpty=!` + jobLogPath + `

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh /etc/app/job

[Install]
WantedBy=multi-user.target
`

func ignitionConfig(job string) string {
	type object = map[string]any
	file := func(path, text string) object {
		return object{"path": path, "overwrite": true, "contents": object{"source": "data:," + url.PathEscape(text)}}
	}
	text, _ := json.Marshal(object{ // Maps of strings cannot fail.
		"ignition": object{"version": "3.3.0"},
		"storage":  object{"files": []object{file(settingsPath, settings), file("/etc/app/job", job)}},
		"systemd":  object{"units": []object{{"name": "app.service", "enabled": true, "contents": jobUnit}}},
	})
	return string(text)
}
