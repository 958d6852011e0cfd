//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"kindling/internal/validate"
)

// These tests compare the validator with cloud-init's loader in both directions. What the loader takes must be
// accepted. All else must be refused, because cloud-init would boot with no config at all.

// loadAll gives cloud-init's verdict on each text: 0 if it loads, else the line that it blames or -1.
// It uses the loader of 22.4, which is that of 25.1 with one more tag.
const loadAll = `import json, sys
from cloudinit import safeyaml
def verdict(text):
    try:
        settings = safeyaml.load(text)
        return 0 if isinstance(settings, dict) or not settings else -1
    except Exception as e:
        return e.problem_mark.line + 1 if getattr(e, "problem_mark", None) else -1
json.dump([verdict(text) for text in json.load(sys.stdin)], sys.stdout)`

// expectLoadersVerdicts requires the validator to agree with the loader on each text. It returns the lines that
// the loader blames, and the validator's errors.
func expectLoadersVerdicts(t *testing.T, texts []string) (lines []int, errs []error) {
	t.Helper()
	input, err := json.Marshal(texts)
	check(t, err)
	env := []string{"PYTHONPATH=" + peer("cloud-init/usr/lib/python3/dist-packages")}
	python := program(env, "/usr/bin/python3", "-B", "-c", loadAll)
	python.Stdin = strings.NewReader(string(input))
	verdicts := run(t, python).exits(t, 0).stdout
	check(t, json.Unmarshal([]byte(verdicts), &lines))

	loaded := 0
	for i, text := range texts {
		_, err := validate.ValidateLiteral([]byte(text), "")
		errs = append(errs, err)
		if lines[i] == 0 {
			loaded++
		}
		switch {
		case lines[i] == 0 && err != nil:
			t.Errorf("cloud-init loads %q, and it is refused: %v", text, err)
		case lines[i] != 0 && err == nil:
			t.Errorf("cloud-init cannot load %q, and it is accepted", text)
		}
	}
	t.Logf("cloud-init loads %d of %d texts", loaded, len(texts))
	equal(t, "each verdict is given to a tenth of the texts", min(loaded, len(texts)-loaded)*10 >= len(texts), true)
	return lines, errs
}

const everyConstruct = `a: [x, y]
b: {c: d}
e: &f "g"
h: *f
i:
  - j: 'k'
    l: |2-
      m
  - !!binary aGk=
n: o
`

func TestYAMLWithOneSlipGetsTheLoadersVerdict(t *testing.T) {
	t.Parallel()
	var texts []string
	indentation := map[int]bool{}
	for at := range everyConstruct {
		before := "#cloud-config\n" + everyConstruct[:at]
		after := everyConstruct[at:]
		if strings.HasSuffix(before, "\n") {
			// The next two texts add a space at the start of a line and drop the line's first character.
			indentation[len(texts)] = true
			indentation[len(texts)+1] = after[0] == ' '
		}
		texts = append(texts, before+" "+after, before+after[1:])
		for _, slip := range "\t\n:-[]{},#&*!|>'\"%@`?\\\u00a0" {
			texts = append(texts, before+string(slip)+after)
		}
	}
	lines, errs := expectLoadersVerdicts(t, texts)

	var refused, sameLine int
	for i, err := range errs {
		if err == nil {
			continue
		}
		refused++
		switch {
		case strings.HasPrefix(err.Error(), fmt.Sprintf("line %d:", lines[i])):
			sameLine++
		case indentation[i]:
			t.Errorf("%v, though cloud-init blames line %d:\n%s", err, lines[i], texts[i])
		}
	}
	t.Logf("%d of %d messages name cloud-init's line", sameLine, refused)
	equal(t, "nine messages in ten name cloud-init's line", sameLine*10 >= refused*9, true)
}

// oddValues are what Go's parser and PyYAML read differently, with their near misses.
var oddValues = []string{
	"", "x", "=", "<<", "~", "yes", "-", "x:", "x:y", "x?y", "http://a/b?c=d", "{a:[b]}", "{a:{b:c}}", "{a:}", "[a:,b]",
	"{a: b:}", "'a:[b]'", "[]", "{}", "[x]", "{x: y}", "[{x: y}]", "{[x]: y}", "[{[x]: y}]", "{=: x}", "{<<: x}",
	"1", "-1", "0x_", "0b_", "0x1F", "0o7", "08", "1_0", "1:30", "1.5", "1e3", ".inf", "._",
	"2024-02-29", "2025-02-30", "2024-1-1", "0000-01-01", "2024-01-01 25:00:00", "2024-01-01T10:00:00+02:00",
	"2024-01-01T10:00:00+24:00", "aGk=", "aGk", "aG*k=", "aGk=aGk", "=aGk=", "é",
	`"\/"`, `"\'"`, `"\ud83d\ude00"`, `"\x4"`, "\"a\tb\"", "a\tb", "&x [*x]", "&x.y z", "|\n  x", "|#\n  x",
}

func TestYAMLValuesGetTheLoadersVerdict(t *testing.T) {
	t.Parallel()
	var texts []string
	for _, value := range oddValues {
		for _, place := range []string{"%s", "%s: v", "k: [%s]", "k: {%s}", "k: {%s: v}", "k: {l: %s}", "<<: %s"} {
			texts = append(texts, "#cloud-config\n"+fmt.Sprintf(place, value)+"\n")
		}
		texts = append(texts, "#cloud-config\nk: "+value+"\n")
		for tag := range strings.FieldsSeq("! !x !!null !!bool !!int !!float !!binary !!timestamp !!omap !!pairs " +
			"!!set !!str !!seq !!map !!merge !!value !!python/unicode !!python/str !<tag:yaml.org,2002:str>") {
			texts = append(texts, "#cloud-config\nk: "+tag+" "+value+"\n")
		}
	}
	directives := []string{"%YAML 1.1", "%YAML 1.2", "%YAML 2.0", "%NOTE x", "%TAG !e! tag:yaml.org,2002:"}
	for _, directive := range directives {
		texts = append(texts, "#cloud-config\n"+directive+"\n---\nk: v\n", "#cloud-config\n"+directive+"\nk: v\n")
	}
	expectLoadersVerdicts(t, texts)
}

func TestRandomYAMLGetsTheLoadersVerdict(t *testing.T) {
	t.Parallel()
	pieces := []string{
		"a", "b", "c", "1", " ", " ", ": ", ":", ", ", ",", "\n", "\n  ", "\nd: ", "\n- ", "- ", "? ", "?", "[", "]",
		"{", "}", "'", `"`, " #", "|", ">", "&e ", "*e", "!!str ", "\t", "\\", "\r\n",
	}
	frames := []string{"k: %s", "k: a%s", "k: [%s]", "k: {%s}", "k:\n  - %s", "k: |\n  %s", `k: "%s"`}
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 10_000)
	for i := range texts {
		var middle strings.Builder
		for range 1 + random.IntN(6) {
			middle.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts[i] = "#cloud-config\n" + fmt.Sprintf(frames[i%len(frames)], middle.String()) + "\n"
	}
	expectLoadersVerdicts(t, texts)
}
