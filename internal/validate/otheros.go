package validate

import "regexp"

// This file names the user data of systems that follow no pointer, because they have neither Ignition
// nor cloud-init. They would boot without the config.

const noPointerAdvice = "keep it in user data, or add `format: raw` if your own code on the machine fetches it"

// flatcarAdvice is a warning, because cloud-init ignores the key and applies the rest of such a config.
const flatcarAdvice = "the key coreos suggests a cloud-config for Flatcar, whose coreos-cloudinit follows no pointer " +
	"and would boot without it: for Flatcar, give an Ignition config"

// otherSystems recognizes such user data. The first match wins.
var otherSystems = []struct {
	pattern        *regexp.Regexp
	format, system string
}{
	{
		regexp.MustCompile(`(?i)\A\s*(#ps1|(<\w+>[^<]*</\w+>\s*)*<powershell>)`),
		"a PowerShell script for Windows", "Windows",
	},
	{
		regexp.MustCompile(`(?i)\A\s*(rem cmd|@echo off|(<\w+>[^<]*</\w+>\s*)*<script>)`),
		"a batch script for Windows", "Windows",
	},
	{
		regexp.MustCompile(`(?m)^[ \t]*(\[+[ \t]*"?settings"?[ \t]*[.\]]|settings\.[^\n=]+=)`),
		"Bottlerocket's TOML settings", "Bottlerocket",
	},
	{
		regexp.MustCompile(`(?m)^["']?tasks["']?:\s*(#.*\s*)*-\s+["']?(task|inputs)["']?:`),
		"YAML for EC2Launch v2", "Windows",
	},
}

// adviceForOtherSystem names the format of a text that is for such a system, and otherwise returns "".
func adviceForOtherSystem(text []byte) string {
	for _, other := range otherSystems {
		if other.pattern.Match(headOf(text)) {
			return "this looks like " + other.format + ", and " + other.system + " follows no pointer: " +
				noPointerAdvice
		}
	}
	return ""
}
