package cli

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release build.
var release string

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	return newCommand("version", "Print the version", a.printVersion)
}

func (a *app) printVersion(context.Context, []string) error {
	v := buildVersion()
	return a.printResultOrLinef(v, "kindling %s (%s, %s)", v.Version, v.Go, v.Platform)
}

func buildVersion() versionInfo {
	moduleVersion := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		moduleVersion = info.Main.Version
	}
	return versionInfo{
		Version:  cmp.Or(release, moduleVersion, "(devel)"),
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}
