package validate_test

import (
	"testing"

	"kindling/internal/refusal"
)

func TestSystemThatFollowsNoPointerIsNamed(t *testing.T) {
	const (
		bottlerocket = "Bottlerocket's TOML settings, and Bottlerocket follows no pointer"
		powerShell   = "a PowerShell script for Windows, and Windows follows no pointer"
		batch        = "a batch script for Windows, and Windows follows no pointer"
	)
	refuses(t, refusal.InvalidConfig, []verdict{
		{"table", "[settings.host-containers.admin]\nenabled = true\n", bottlerocket},
		{"table after a comment", "# For the pool.\n\n[settings]\nmotd = 'hi'\n", bottlerocket},
		{"dotted key", "settings.motd = 'hi'\n", bottlerocket},
		{"TOML in base64", b64("[settings.ecs]\ncluster = 'a'\n"), bottlerocket},
		{"PowerShell", "<powershell>\nGet-Date\n</powershell>\n", powerShell},
		{"PowerShell after another tag", "<persist>true</persist>\n<PowerShell>Get-Date</PowerShell>", powerShell},
		{"PowerShell in UTF-16", utf16(crlf("#ps1_sysnative\nGet-Date\n")), powerShell},
		{"PowerShell as a part", multipart(part("text/x-shellscript", "#ps1\nGet-Date")), powerShell},
		{"batch", "<script>\ndir\n</script>\n", batch},
		{"batch for cloudbase-init", "rem cmd\ndir\n", batch},
		{"EC2Launch", "version: 1.0\ntasks:\n- task: executeScript\n", "EC2Launch v2, and Windows follows no pointer"},
	})
	const flatcar = "would boot without it: for Flatcar, give an Ignition config"
	accepts(t, []verdict{
		{"Flatcar", cc + "hostname: a\ncoreos:\n  units: []\n", flatcar},
		{"Flatcar as a part", multipart(part("text/cloud-config", "coreos: {}")), flatcar},
		{"the key at a lower level", cc + "a:\n  coreos: b\n", ""},
		{"TOML in a file of the config", cc + "write_files:\n- content: |\n    [settings.a]\n", ""},
		{"PowerShell as an ignored part", multipart(part("text/plain", "<powershell>ls</powershell>")), powerShell},
	})
}
