package client_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kindling/api"
	. "kindling/internal/testkit"
)

// The program is the first one in docs/client.md, so the page cannot go stale.
func TestAnotherModuleCreatesAMachineAndLinksNoOtherModule(t *testing.T) {
	w, dir := New(t), t.TempDir()
	page := Must(os.ReadFile(Path("docs/client.md")))(t)
	program := regexp.MustCompile("(?s)```go\n(package main.*?)```").FindSubmatch(page)
	if program == nil {
		t.Fatal("docs/client.md has no program")
	}
	Check(t, os.WriteFile(filepath.Join(dir, "main.go"), program[1], 0o600))
	Check(t, os.WriteFile(filepath.Join(dir, "web.yaml"), []byte(CloudInit), 0o600))
	goCommand := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-mod=mod",
			"KINDLING_ENDPOINT="+w.Admin.Endpoint(), "KINDLING_ADMIN_TOKEN="+w.Folder.AdminToken)
		cmd.Stderr = t.Output()
		return string(Must(cmd.Output())(t))
	}
	goCommand("mod", "init", "example.com/launcher")
	goCommand("mod", "edit", "-require=kindling@v0.0.0", fmt.Sprint("-replace=kindling=", Path(".")))

	pointer := goCommand("run", ".")
	m := w.Machine(pointer)
	w.Boot(m)
	w.Expect("web-1", api.StateRegistered, "created fetched checked-in purged")
	if string(m.Contents.Config) != CloudInit {
		t.Errorf("the machine got %q", m.Contents.Config)
	}

	modules := strings.Fields(goCommand("list", "-deps", "-f={{with .Module}}{{.Path}}{{end}}", "."))
	for _, module := range modules {
		if module != "kindling" && module != "example.com/launcher" {
			t.Errorf("the program links %s", module)
		}
	}
	if len(modules) < 3 {
		t.Errorf("go list named only %v", modules)
	}
}
