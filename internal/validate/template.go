package validate

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"kindling/internal/agent"
	"kindling/internal/provisioner"
)

const maxPlaceholders = 1000

var (
	placeholder = regexp.MustCompile(`@@[ \t]*[A-Za-z][\w.-]{0,62}[ \t]*@@`)
	// standIn fills a template for the validator, with values of the same shape as a machine's.
	standIn = agent.Settings{
		ID: strings.Repeat("a1", 16), Name: "fleet-abcdefghijklmnop", Endpoint: "https://kindling.example.com", Secret: strings.Repeat("secret.", 24) + "x",
	}
)

// Validate is Check for a config that may be a template, which is judged as a machine will get it.
func Validate(input []byte, format string, template bool) (provisioner.Config, error) {
	if template && format != provisioner.Raw && len(input) <= provisioner.MaxConfig {
		return checkTemplate(input, format)
	}
	c, err := Check(input, format)
	if slices.ContainsFunc(placeholders(), func(p string) bool { return bytes.Contains(c.Data, []byte(p)) }) {
		c.Warnings = append(c.Warnings, "the config has @@placeholders@@, which are filled in only for a fleet with `template` set")
	}
	return c, err
}

func placeholders() (names []string) {
	for pair := range slices.Chunk(standIn.Placeholders(), 2) {
		names = append(names, pair[0])
	}
	return names
}

func checkTemplate(input []byte, format string) (provisioner.Config, error) {
	var r report
	text, err := unwrap(input, &r)
	if err != nil {
		return provisioner.Config{}, err
	}
	known, found := placeholders(), placeholder.FindAllIndex(text, maxPlaceholders+1)
	for _, at := range found {
		if !slices.Contains(known, string(text[at[0]:at[1]])) {
			return provisioner.Config{}, invalid("line %d has a placeholder that is not known: use %s", lineAt(text, at[0]), strings.Join(known, ", "))
		}
	}
	const encoded = "Butane encodes the contents of files, so let those read /etc/kindling/machine.env"
	switch {
	case len(found) == 0:
		return provisioner.Config{}, invalid("`template` is set, but no placeholder stands literally in the config: write one of %s, or leave `template` out. %s",
			strings.Join(known, ", "), encoded)
	case len(found) > maxPlaceholders:
		return provisioner.Config{}, invalid("the template has more than the limit of %d placeholders: let files read /etc/kindling/machine.env", maxPlaceholders)
	case bytes.Contains(text, []byte("%40%40")):
		r.warn("a placeholder seems to be URL-encoded, and will not be filled in: %s", encoded)
	}
	filled := standIn.Fill(text)
	c, err := Check(filled, format)
	if err != nil {
		return c, err
	}
	if !bytes.Equal(c.Data, filled) {
		return provisioner.Config{}, invalid("a template is served as it is, and this one would need mending (%s): make that change yourself", strings.Join(c.Warnings, "; "))
	}
	c.Data, c.Warnings = text, append(r.warnings, c.Warnings...)
	return c, nil
}
