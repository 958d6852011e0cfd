package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "kindling/internal/testkit"
)

// edit changes the statement at an anchor. Either statement or condition is set.
type edit struct {
	anchor    string
	statement string
	condition string
}

// An anchor's name has a hyphen, which tells $value(some-anchor) from the call $value(m).
var placeholder = regexp.MustCompile(`\$(\w+)(?:\((\w+(?:-\w+)+)\))?`)

// splice is an edit that has found its place.
type splice struct {
	start, end int
	code       string
}

func (e edit) resolve(anchors map[string]anchor) (splice, error) {
	a, found := anchors[e.anchor]
	if !found {
		return splice{}, fmt.Errorf("no code has the comment %s%s", anchorPrefix, e.anchor)
	}
	replaced, template := a.node, e.statement
	if e.condition != "" {
		ifStatement, ok := a.node.(*ast.IfStmt)
		if !ok {
			return splice{}, fmt.Errorf("the statement at %s is no longer an if", e.anchor)
		}
		replaced, template = ifStatement.Cond, e.condition
	}
	var missing []error
	code := placeholder.ReplaceAllStringFunc(template, func(text string) string {
		match := placeholder.FindStringSubmatch(text)
		part, name := match[1], cmp.Or(match[2], e.anchor)
		source, found := anchors[name]
		if !found || source.parts()[part] == "" {
			missing = append(missing, fmt.Errorf("there is no $%s at the anchor %s", part, name))
			return text
		}
		return source.parts()[part]
	})
	return splice{a.offset(replaced.Pos()), a.offset(replaced.End()), code}, errors.Join(missing...)
}

// mutate returns the source of each file that the edits change, by its path.
func mutate(anchors map[string]anchor, edits []edit) (map[string]string, error) {
	sources, splices := map[string]string{}, map[string][]splice{}
	for _, e := range edits {
		s, err := e.resolve(anchors)
		if err != nil {
			return nil, err
		}
		a := anchors[e.anchor]
		sources[a.path] = string(a.source)
		splices[a.path] = append(splices[a.path], s)
	}
	for path, inFile := range splices {
		// The last comes first, so that the offsets of the others stay right.
		slices.SortFunc(inFile, func(a, b splice) int { return b.start - a.start })
		for _, s := range inFile {
			sources[path] = sources[path][:s.start] + s.code + sources[path][s.end:]
		}
	}
	return sources, nil
}

// writeOverlay writes a mutant's files, and returns the file for go's -overlay flag and the folders
// of the packages that it changes. The product's own files are never written.
func writeOverlay(t *testing.T, anchors map[string]anchor, m mutant) (overlay string, packages []string) {
	sources, err := mutate(anchors, m.edits)
	if err != nil {
		t.Fatalf("the mutant no longer applies, so bring it or its anchor up to date: %v", err)
	}
	dir := t.TempDir()
	replacements := map[string]string{}
	for path, source := range sources {
		replacements[path] = filepath.Join(dir, fmt.Sprint(len(replacements), ".go"))
		Check(t, os.WriteFile(replacements[path], []byte(source), 0o600))
		packages = append(packages, filepath.Dir(path))
	}
	overlay = filepath.Join(dir, "overlay.json")
	Check(t, os.WriteFile(overlay, Must(json.Marshal(map[string]any{"Replace": replacements}))(t), 0o600))
	return overlay, packages
}

// `make mutants` takes minutes. This part of it takes seconds, so that `make test` catches an edit
// which leaves a mutant behind.
func TestEveryMutantStillApplies(t *testing.T) {
	anchors := findAnchors(t)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			overlay, packages := writeOverlay(t, anchors, m)
			args := append([]string{"build", "-overlay", overlay}, packages...)
			if out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
				t.Errorf("the mutant no longer compiles, so bring it up to date: %v\n%s", err, out)
			}
		})
	}
}

func TestEveryAnchorHasAMutant(t *testing.T) {
	var used []string
	for _, m := range mutants {
		for _, e := range m.edits {
			used = append(used, e.anchor)
			for _, match := range placeholder.FindAllStringSubmatch(e.statement+e.condition, -1) {
				used = append(used, match[2])
			}
		}
	}
	for name, a := range findAnchors(t) {
		if !slices.Contains(used, name) {
			t.Errorf("no mutant uses the anchor %s in %s", name, a.path)
		}
	}
}

func mutateSample(t *testing.T, body string, edits ...edit) (string, error) {
	const path = "sample.go"
	anchors := Must(parseAnchors(path, []byte("package p\nimport \"time\"\nfunc (r *T) f() {\n"+body+"\n}")))(t)
	sources, err := mutate(anchors, edits)
	return sources[path], err
}

func TestAnEditFollowsRenamesAndLineBreaks(t *testing.T) {
	mutation := newCondition("some-check", "$condition && $receiver.ok($2)")
	for body, want := range map[string]string{
		"//mutant:some-check\nif a.ID == b.ID {}":                        "if (a.ID == b.ID) && r.ok(b) {}",
		"x()\n//mutant:some-check\n// Why.\nif old.ID ==\nfresh.ID {}":   "if (old.ID ==\nfresh.ID) && r.ok(fresh) {}",
		"for {\n//mutant:some-check\nif f(a) == len(time.Now(b.c)) {} }": "&& r.ok(b) {}",
	} {
		Contains(t, Must(mutateSample(t, body, mutation))(t), want)
	}
}

func TestAnEditThatNoLongerAppliesIsAnError(t *testing.T) {
	for want, e := range map[string]edit{
		"no code has the comment //mutant:lost-anchor": skip("lost-anchor"),
		"no longer an if":                     never("some-step"),
		"no $3 at the anchor some-step":       replace("some-step", "$3 = nil"),
		"no $value at the anchor lost-anchor": replace("some-step", "$value(lost-anchor)"),
	} {
		_, err := mutateSample(t, "//mutant:some-step\na = b", e)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
