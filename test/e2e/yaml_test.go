//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"kindling/internal/validate"
)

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

// loadAll gives cloud-init's verdict on each text: 0 if it loads, else the line that it blames or -1.
const loadAll = `import json, sys
from cloudinit import safeyaml
def verdict(text):
    try:
        safeyaml.load(text)
        return 0
    except Exception as e:
        return e.problem_mark.line + 1 if getattr(e, "problem_mark", None) else -1
json.dump([verdict(text) for text in json.load(sys.stdin)], sys.stdout)`

// cloud-init boots with no config at all if it cannot load it.
func TestEverySlipThatCloudInitCannotLoadIsRefused(t *testing.T) {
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
	input, err := json.Marshal(texts)
	check(t, err)
	env := []string{"PYTHONPATH=" + peer("cloud-init/usr/lib/python3/dist-packages")}
	python := program(env, "/usr/bin/python3", "-B", "-c", loadAll)
	python.Stdin = strings.NewReader(string(input))
	verdicts := run(t, python).exits(t, 0).stdout
	var lines []int
	check(t, json.Unmarshal([]byte(verdicts), &lines))

	var refused, sameLine int
	for i, text := range texts {
		if lines[i] == 0 {
			continue
		}
		refused++
		_, err := validate.ValidateLiteral([]byte(text), "")
		switch {
		case err == nil:
			t.Errorf("accepted, though cloud-init fails at line %d:\n%s", lines[i], text)
		case strings.HasPrefix(err.Error(), fmt.Sprintf("line %d:", lines[i])):
			sameLine++
		case indentation[i]:
			t.Errorf("%v, though cloud-init blames line %d:\n%s", err, lines[i], text)
		}
	}
	equal(t, "most slips were fatal, and not all", refused > len(texts)/3 && refused < len(texts), true)
	t.Logf("cloud-init refuses %d of %d texts, and %d messages name its line", refused, len(texts), sameLine)
	equal(t, "nine messages in ten name cloud-init's line", sameLine*10 >= refused*9, true)
}
