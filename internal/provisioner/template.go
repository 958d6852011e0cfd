package provisioner

import "strings"

// Placeholders returns what a template may hold, each followed by its value for this machine.
// No value has a character that JSON or a quoted YAML or shell string would take as anything but text.
func (a Agent) Placeholders() []string {
	return []string{"@@machine.id@@", a.ID, "@@machine.name@@", a.Name, "@@kindling.endpoint@@", a.Endpoint, "@@checkin.secret@@", a.Secret}
}

// Fill replaces a template's placeholders.
func (a Agent) Fill(template []byte) []byte {
	return []byte(strings.NewReplacer(a.Placeholders()...).Replace(string(template)))
}
