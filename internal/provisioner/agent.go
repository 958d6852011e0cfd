package provisioner

import (
	"embed"
	"strings"
)

const (
	agentDir    = "/etc/kindling/"
	unitDir     = "/etc/systemd/system/"
	secretPath  = agentDir + "checkin-secret"
	machinePath = agentDir + "machine.env"
)

//go:embed agent
var assets embed.FS

// Agent is what the agent on one machine is told.
type Agent struct {
	Name     string
	ID       string
	Endpoint string
	Secret   string
	Network  Network

	Cluster   string
	SignFor   string // the API's region, if the check-in is to be signed with the instance's role
	OwesFiles bool
	TPM       bool
	Scrub     []string
}

type file struct {
	path string
	mode int
	text string // ends in a newline
}

func (a Agent) files(provisioner string) []file {
	files := []file{
		{agentDir + "agent", 0o755, asset("agent.sh")},
		{machinePath, 0o644, "KINDLING_MACHINE_NAME=" + a.Name + "\nKINDLING_MACHINE_ID=" + a.ID + "\nKINDLING_CLUSTER=" + a.Cluster + "\n"},
		{agentDir + "agent.env", 0o600, assignments(
			"endpoint", a.Endpoint,
			"provisioner", provisioner,
			"proxy", a.Network.Proxy,
			"noproxy", strings.Join(a.Network.NoProxy, ","),
			"sign_for", a.SignFor,
			"owes_files", yes(a.OwesFiles),
			"tpm", yes(a.TPM),
			"scrub", strings.Join(a.Scrub, " "),
		)},
		{secretPath, 0o600, a.Secret + "\n"},
	}
	if a.Network.CA != "" {
		files = append(files, file{agentDir + "ca.pem", 0o644, a.Network.CA})
	}
	return files
}

func yes(set bool) string {
	if set {
		return "yes"
	}
	return ""
}

// assignments writes pairs of name and value for sh to read.
func assignments(pairs ...string) string {
	var b strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		b.WriteString(pairs[i] + "=" + ShellQuote(pairs[i+1]) + "\n")
	}
	return b.String()
}

// ShellQuote makes any text one word for sh.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

type unit struct{ name, text, wantedBy string }

func units() []unit {
	var all []unit
	entries, _ := assets.ReadDir("agent") // embedded, so it is there
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "kindling-") {
			text := asset(entry.Name())
			_, target, _ := strings.Cut(text, "\nWantedBy=")
			all = append(all, unit{entry.Name(), text, strings.TrimSpace(target)})
		}
	}
	return all
}

func asset(name string) string {
	data, err := assets.ReadFile("agent/" + name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(data)
}
