// Package validate detects a config's format and validates it, so that a mistake is found at
// upload and not by a machine that nobody is watching.
//
// No message quotes the config: errors end up in CI logs, and configs hold secrets.
package validate

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/token"
)

// Limits on a config's shape. provisioner.MaxConfig limits its size.
const (
	maxDepth    = 100
	maxValues   = 250_000 // in JSON, or in YAML with its aliases expanded
	maxParts    = 200
	maxMIMENest = 5
	maxMessages = 20
)

// Check validates a config. The format may be empty, to detect it. Warnings name what was
// unwrapped, such as gzip, and what only the machine can judge.
func Check(input []byte, format string) (provisioner.Config, error) {
	switch {
	case format != "" && format != provisioner.Ignition && format != provisioner.CloudInit && format != provisioner.Raw:
		return provisioner.Config{}, refusal.New(refusal.InvalidRequest, "`format` is ignition, cloud-init or raw; leave it out to detect the first two")
	case len(input) > provisioner.MaxConfig:
		return provisioner.Config{}, provisioner.ErrTooLarge
	case len(input) == 0:
		return provisioner.Config{}, errEmpty
	}
	var r report
	c := provisioner.Config{Kind: provisioner.Kind{Format: provisioner.Raw}, Data: input}
	if format != provisioner.Raw {
		var err error
		if c.Data, err = unwrap(input, &r); err != nil {
			return provisioner.Config{}, err
		}
	}
	if isPointer(c.Data) {
		return provisioner.Config{}, invalid(pointerAdvice)
	}
	if format != provisioner.Raw {
		detect(&c, &r)
	}
	if len(r.errors) > 0 {
		return provisioner.Config{}, invalid("%s", strings.Join(r.errors, "\n"))
	}
	if format != "" && format != c.Format {
		return provisioner.Config{}, invalid("`format` says %s, but the config is %s: correct `format` or leave it out", format, c.Format)
	}
	c.Warnings = r.warnings
	return c, nil
}

const pointerAdvice = "this is a Kindling pointer, which belongs in user data: give the machine's real config instead"

func isPointer(text []byte) bool {
	p, err := provisioner.ParsePointer(text)
	return err == nil && strings.HasPrefix(p.Token, token.Prefix)
}

var errEmpty = invalid("the config is empty: check that the command which makes it succeeded")

func invalid(format string, args ...any) error {
	return refusal.New(refusal.InvalidConfig, format, args...)
}

func detect(c *provisioner.Config, r *report) {
	text := bytes.TrimLeft(c.Data, " \t\r\n")
	switch {
	case text[0] == '{':
		c.Format, c.Spec = provisioner.Ignition, checkIgnition(c.Data, r)
	case firstLineType(text) != "":
		c.Format = provisioner.CloudInit
		if len(text) < len(c.Data) && firstLineType(text) == typeScript {
			r.warn("removed the white space before #!, with which the script could not run")
			c.Data = text
		}
		checkPart(firstLineType(text), c.Data, r)
	case isMIME(text):
		if len(text) < len(c.Data) {
			r.warn("removed the white space before the MIME headers, which would hide them")
		}
		c.Format, c.MIME, c.Data = provisioner.CloudInit, true, checkMIME(text, r)
	default:
		r.fail("%s", looksLike(text))
	}
}

var lookalikes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^["']?variant["']?\s*:`), "this looks like Butane YAML: convert it first, as in `butane config.bu | kindling machine create NAME --config -`"},
	{regexp.MustCompile(`(?m)^apiVersion:\s*["']?node\.eks\.aws`), nodeConfigAdvice},
	{regexp.MustCompile(`(?m)^machine:`), "this looks like a Talos config: add `format: raw`"},
	{regexp.MustCompile(`(?m)^(#\s*cloud.config|(runcmd|write_files|packages|users|bootcmd|hostname|ssh_authorized_keys):)`), "this looks like cloud-config, but its first line is not #cloud-config: put that line first"},
	{regexp.MustCompile(`(?m)^(ignition|storage|systemd|passwd):`), "this looks like YAML for Butane or ct: convert it to Ignition JSON first"},
	{regexp.MustCompile(`\A"\s*(\{|#)`), "this looks like a config inside a quoted string: unquote it, as with `jq -r` or `terraform output -raw`"},
	{regexp.MustCompile(`\A\[`), "this looks like a JSON array, and an Ignition config is one object"},
	{regexp.MustCompile(`(?m)^\s*\{\s*"ignition"`), "there is text before the Ignition JSON: remove everything before the first {"},
	{regexp.MustCompile(`(?m)^#!/`), "this looks like a script, but its first line does not begin with #!: put that line first"},
	{regexp.MustCompile(`(?mi)^content-type:`), "this looks like MIME, but does not begin with its headers: remove what stands before them"},
}

func looksLike(text []byte) string {
	head := text[:min(len(text), 64<<10)]
	for _, l := range lookalikes {
		if l.pattern.Match(head) {
			return l.advice
		}
	}
	return "this is neither Ignition JSON nor cloud-init user data, which begins with #cloud-config, #! or MIME headers: " +
		"for any other kind of config add `format: raw`"
}

// report collects every problem, so that one upload shows them all.
type report struct {
	place            string // the MIME part under examination, as a prefix
	errors, warnings []string
}

func (r *report) fail(format string, args ...any) { r.add(&r.errors, format, args) }
func (r *report) warn(format string, args ...any) { r.add(&r.warnings, format, args) }

// full reports whether further messages of that kind would be left out.
func (r *report) full(fatal bool) bool {
	return fatal && len(r.errors) > maxMessages || !fatal && len(r.warnings) > maxMessages
}

func (r *report) add(list *[]string, format string, args []any) {
	switch {
	case len(*list) < maxMessages:
		*list = append(*list, r.place+fmt.Sprintf(format, args...))
	case len(*list) == maxMessages:
		*list = append(*list, "and more; only the first are shown")
	}
}

var (
	quoted = regexp.MustCompile("(?s) ?(\".*\"|`.*`|'.{2,}'|'[^[:punct:]]')")
	// What follows these in a library's message is taken from the input.
	inputFollows = regexp.MustCompile(`(?s)(: |, got |\n).*`)
)

// withoutInput keeps the part of a library's message that is the library's own words.
func withoutInput(message string) string {
	return inputFollows.ReplaceAllString(quoted.ReplaceAllString(message, ""), "")
}
