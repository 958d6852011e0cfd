// Package docs holds the manual up against the product. The end-to-end tests run its commands.
package docs

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kindling/internal/cli"
	. "kindling/internal/testkit"
)

func read(t *testing.T, name string) string { return string(Must(os.ReadFile(Path(name)))(t)) }

// files reads the repository's files whose names match.
func files(t *testing.T, pattern string) map[string]string {
	found, wanted := map[string]string{}, regexp.MustCompile(pattern)
	Check(t, fs.WalkDir(os.DirFS(Path(".")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (len(name) > 1 && name[0] == '.' || name == "dist" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err == nil && wanted.MatchString(name) {
			found[name] = read(t, name)
		}
		return err
	}))
	return found
}

func matches(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func help(t *testing.T, words ...string) string {
	var out bytes.Buffer
	cli.Run(t.Context(), append(words, "--help"), cli.Env{Stdout: &out, Stderr: &out})
	return out.String()
}

// commands maps every command, such as "machine create", to its help.
func commands(t *testing.T, words ...string) map[string]string {
	all := map[string]string{strings.Join(words, " "): help(t, words...)}
	_, list, _ := strings.Cut(all[strings.Join(words, " ")], "Available Commands:")
	list, _, _ = strings.Cut(list, "\n\n")
	for _, word := range matches(`\n  (\S+)`, list) {
		for name, text := range commands(t, append(words[:len(words):len(words)], word)...) {
			all[name] = text
		}
	}
	return all
}

// The product's own messages name commands as fixes, so they are read too.
func TestEveryCommandAndFlagThatIsNamedExists(t *testing.T) {
	all, checked := commands(t), 0
	for name, text := range files(t, `\.md$|^(internal|api|client)/.*\.go$|^template\.yaml$`) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, line := range matches("(?m)(?:^|`|[|] )kindling ([a-z][^`|>\n]*)", strings.ReplaceAll(text, "\\\n", "")) {
			words := strings.Fields(line)
			command := words[0]
			if len(words) > 1 && strings.Contains(all[command], "Available Commands:") {
				command += " " + words[1]
			}
			if checked++; all[command] == "" {
				t.Errorf("%s: there is no command %q", name, command)
			}
			for _, flag := range matches(`\s(--[a-z-]+)`, line) {
				if !strings.Contains(all[command], flag+" ") {
					t.Errorf("%s: %s has no flag %s", name, command, flag)
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d commands were found", checked)
	}
}

func TestEveryPublicNameIsDocumented(t *testing.T) {
	var manual string
	for _, text := range files(t, `^docs/.*\.md$|^README\.md$`) {
		manual += text
	}
	_, parameters, _ := strings.Cut(read(t, "template.yaml"), "\nParameters:")
	parameters, resources, _ := strings.Cut(parameters, "\nRules:")
	_, outputs, _ := strings.Cut(resources, "\nOutputs:")
	for page, names := range map[string][]string{
		"docs/api.md":       matches(`Reason += "(.*)"`, read(t, "api/problem.go")),
		"docs/operating.md": matches(`(?:Metric|State) += "(.*)"`, read(t, "internal/telemetry/metrics.go")+read(t, "internal/machine/machine.go")),
		"docs/deploying.md": matches(`(?m)^  (\w+):`, parameters+outputs),
		"docs/runbook.md":   matches(`(?m)^  (\w+Alarm):`, resources),
	} {
		if len(names) == 0 {
			t.Errorf("no names were found for %s", page)
		}
		for _, name := range names {
			if !strings.Contains(read(t, page), "`"+name+"`") {
				t.Errorf("%s does not explain %s", page, name)
			}
		}
	}
	for command := range commands(t) {
		if !strings.Contains(manual, command) && !strings.HasPrefix(command, "completion") && command != "help" {
			t.Errorf("the manual does not name the command %q", command)
		}
	}
	for _, target := range matches("(?m)(?:^|`)make ([a-z0-9-]+)(?:`| +#|$)", manual) {
		if !strings.Contains(read(t, "Makefile"), "\n"+target+":") {
			t.Errorf("there is no make target %s", target)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	punctuation := regexp.MustCompile(`[^a-z0-9 -]`)
	for name, text := range files(t, `\.md$`) {
		for _, link := range matches(`\]\(([^):]+)\)`, text) {
			path, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(name), path)
			if path == "" {
				target = name
			}
			_, err := os.Stat(Path(target))
			found := err == nil && anchor == ""
			if err == nil && !found {
				for _, heading := range matches(`(?m)^#+ (.*)`, read(t, target)) {
					found = found || strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
				}
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", name, link)
			}
		}
	}
}
