//go:build e2e && dist

package e2e

import (
	"debug/buildinfo"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// `make dist-check` sets these flags to the values that it built dist/ with.
var (
	distVersion   = flag.String("dist-version", "", "the version in dist/")
	distPlatforms = flag.String("dist-platforms", "", "the platforms in dist/")
)

func cliArchive(platform string) string {
	name := "kindling_" + *distVersion + "_" + strings.ReplaceAll(platform, "/", "_")
	if strings.HasPrefix(platform, "windows/") {
		return name + ".zip"
	}
	return name + ".tar.gz"
}

// unpack checks that an archive holds one executable, built for the platform, and returns it.
func unpack(t *testing.T, archive, name, pkg, platform string) (path string, settings map[string]string) {
	t.Helper()
	dir := t.TempDir()
	cmd := program(nil, "tar", "-xzf", repoPath("dist", archive), "-C", dir)
	if strings.HasSuffix(archive, ".zip") {
		cmd = program(nil, "unzip", repoPath("dist", archive), "-d", dir)
	}
	run(t, cmd).exits(t, 0)
	listing := run(t, program(nil, "find", dir, "-mindepth", "1", "-printf", "%P %m\n")).stdout
	equal(t, "the files of "+archive, listing, name+" 755\n")

	path = filepath.Join(dir, name)
	info, err := buildinfo.ReadFile(path)
	check(t, err)
	settings = map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	equal(t, archive+"'s package", info.Path, pkg)
	equal(t, archive+"'s platform", settings["GOOS"]+"/"+settings["GOARCH"], platform)
	equal(t, archive+"'s CGO_ENABLED", settings["CGO_ENABLED"], "0")
	equal(t, archive+"'s -trimpath", settings["-trimpath"], "true")
	return path, settings
}

func runDemoElsewhere(t *testing.T, cli string) {
	t.Helper()
	cmd := program(nil, cli, "demo")
	cmd.Dir = t.TempDir()
	output := run(t, cmd).exits(t, 0).output()
	contains(t, "the demo", output, "registered")
}

func TestDistChecksums(t *testing.T) {
	cmd := program(nil, "sha256sum", "--check", "--strict", "SHA256SUMS")
	cmd.Dir = repoPath("dist")
	files, err := os.ReadDir(cmd.Dir)
	check(t, err)
	var want strings.Builder
	for _, file := range files {
		if file.Name() != "SHA256SUMS" {
			fmt.Fprintf(&want, "%s: OK\n", file.Name())
		}
	}
	report := run(t, cmd).exits(t, 0).stdout
	equal(t, "sha256sum's report", report, want.String())
}

func TestDistCLI(t *testing.T) {
	host := runtime.GOOS + "/" + runtime.GOARCH
	platforms := strings.Fields(*distPlatforms)
	if !slices.Contains(platforms, host) {
		t.Fatalf("PLATFORMS must include %s, to have a CLI that runs here", host)
	}
	for _, platform := range platforms {
		name := "kindling"
		if strings.HasPrefix(platform, "windows/") {
			name += ".exe"
		}
		cli, _ := unpack(t, cliArchive(platform), name, "kindling/cmd/kindling", platform)
		if platform == host {
			version := run(t, program(nil, cli, "version")).exits(t, 0).stdout
			contains(t, "the version", version, "kindling "+*distVersion+" (")
			runDemoElsewhere(t, cli)
		}
	}
}

func TestDistGoInstall(t *testing.T) {
	clone := t.TempDir()
	bin := t.TempDir()
	const script = `git clone --quiet "$1" "$2" && cd "$2" && go install ./cmd/kindling`
	install := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", repoRoot, clone)
	install.Env = append(os.Environ(), "GOBIN="+bin)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("installing: %v\n%s", err, out)
	}
	check(t, os.RemoveAll(clone))
	runDemoElsewhere(t, bin+"/kindling")
}

func TestDistStack(t *testing.T) {
	for platform, architecture := range map[string]string{"linux/amd64": "x86_64", "linux/arm64": "arm64"} {
		if !slices.Contains(strings.Fields(*distPlatforms), platform) {
			continue
		}
		t.Run(architecture, func(t *testing.T) {
			path := repoPath("dist", "template_"+architecture+".yaml")
			var got example
			got.source = readFile(t, path)
			check(t, yaml.Unmarshal([]byte(got.source), &got))
			parameter := got.Parameters["Architecture"]
			defaultAndAllowed := fmt.Sprintf("%v %v", parameter["Default"], parameter["AllowedValues"])
			equal(t, "the architecture", defaultAndAllowed, architecture+" ["+architecture+"]")
			equal(t, "mentions of BuildMethod", strings.Count(got.source, "BuildMethod"), 0)

			want := resources(t)
			for name, r := range want {
				if r.Type == "AWS::Serverless::Function" {
					function := strings.ToLower(name)
					zip := function + "_" + architecture + ".zip"
					r.Properties["CodeUri"] = zip
					_, settings := unpack(t, zip, "bootstrap", "kindling/functions/"+function, platform)
					equal(t, zip+"'s tags", settings["-tags"], "lambda.norpc")
				}
			}
			if !reflect.DeepEqual(got.Resources, want) {
				t.Errorf("the resources are not template.yaml's with the zips as their code:\n%s", got.source)
			}

			samTool(t, nil, peer("sam/bin/sam"), "validate", "--lint", "--template-file", path).exits(t, 0)
			samDeploy(t, path)
		})
	}
}
