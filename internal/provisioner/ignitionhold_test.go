package provisioner_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
)

type object = map[string]any

// withUnits returns a config with the units, given as a name and its text each.
func withUnits(namesAndTexts ...string) object {
	var units []object
	for pair := range slices.Chunk(namesAndTexts, 2) {
		units = append(units, object{"name": pair[0], "contents": pair[1]})
	}
	return object{"systemd": object{"units": units}}
}

func withFile(path string, contents object) object {
	return object{"storage": object{"files": []object{{"path": path, "contents": contents}}}}
}

func inline(text string) object { return object{"source": "data:," + url.PathEscape(text)} }

func gzipped(text string) object {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text)) // A buffer takes every write.
	_ = writer.Close()
	return object{"source": "data:;base64," + base64.StdEncoding.EncodeToString(packed.Bytes()), "compression": "gzip"}
}

func encode(config object) string {
	data, _ := json.Marshal(config) // Strings and maps cannot fail.
	return string(data)
}

func installedBy(t *testing.T, config string) agent.Installed {
	t.Helper()
	bundle := renderBundle(ignitionKind("3.4.0"), []byte(config), settings)
	contents, err := provisioner.For(machine.Ignition).OpenBundle(bundle)
	if err != nil {
		t.Fatal(err)
	}
	return contents.Files
}

// heldBy returns the units that the bundle orders after the check-in.
func heldBy(t *testing.T, config object) string {
	t.Helper()
	var held []string
	for path, text := range installedBy(t, encode(config)) {
		unit, isDropIn := strings.CutSuffix(strings.TrimPrefix(path, agent.UnitDir), ".d/kindling-hold.conf")
		if isDropIn && unit == agent.CheckinUnit {
			held = append(held, strings.Fields(strings.ReplaceAll(string(text), "Before=", ""))[1:]...)
		} else if isDropIn && strings.Contains(string(text), "After="+agent.CheckinUnit) {
			held = append(held, unit)
		}
	}
	slices.Sort(held)
	return strings.Join(held, " ")
}

func TestWhichUnitsWaitForTheCheckin(t *testing.T) {
	t.Parallel()
	const (
		online  = "[Unit]\nAfter=network-online.target\n"
		network = "[Unit]\nAfter=network.target\n"
		app     = "app.service"
		quadlet = "/etc/containers/systemd/"
	)
	longest := strings.Repeat("a", 255-len("@.service.d")) + "@.service"
	for name, c := range map[string]struct {
		config object
		want   string
	}{
		"a service that waits for the network": {withUnits(app, online+"[Install]\nWantedBy=multi-user.target"), app},
		"one that follows network.target":      {withUnits(app, network), app},
		"CRLF, blanks and a continued line":    {withUnits(app, "After = a.mount \\\r\n network.target\r\n"), app},
		"a container":                          {withUnits(app, "[Service]\nExecStart=-/bin/podman run x"), app},
		"a template":                           {withUnits("app@.service", online), "app@.service"},
		"the longest name":                     {withUnits(longest, online), longest},
		"before another of the config's": {
			withUnits(app, network+"Before=b.service", "b.service", online), "app.service b.service",
		},
		"a drop-in": {withFile("/etc/systemd/system/app.service.d/10.conf", inline(online)), app},
		"a file":    {withFile("/etc/systemd/system/app.service", gzipped(online)), app},
		"a merged child": {
			object{"ignition": object{"config": object{"merge": []object{gzipped(encode(withUnits(app, online)))}}}},
			app,
		},
		"a Quadlet":            {withFile(quadlet+"web/app.container", inline("[Container]\nImage=x")), app},
		"a Quadlet from a URL": {withFile(quadlet+"app.kube", object{"source": "https://example.com/a"}), app},
		"a Quadlet's own name": {withFile(quadlet+"x.container", inline("ServiceName=app")), app},
		"a pod":                {withFile(quadlet+"app.pod", inline("[Pod]")), "app-pod.service"},
		"a rootless Quadlet": {
			withFile("/home/core/.config/containers/systemd/a.container", inline("[Container]")), "user@.service",
		},

		"a local service":         {withUnits(app, "[Service]\nExecStart=/bin/true\n# After=network.target"), ""},
		"a mount":                 {withUnits("srv.mount", online), ""},
		"no default dependencies": {withUnits(app, online+"DefaultDependencies=false"), ""},
		"one that opts out":       {withUnits(app, online+"Before=kindling-checkin.service"), ""},
		"part of the network":     {withUnits(app, network+"Before=network-online.target"), ""},
		"wanted by the network":   {withUnits(app, network+"[Install]\nWantedBy=network-online.target"), ""},
		"before an unknown unit":  {withUnits(app, network+"Before=NetworkManager-wait-online.service"), ""},
		"before the first boot's end": {
			withUnits(app, online, "b.service", "After=app.service\nBefore=ignition-firstboot-complete.service"), "",
		},
		"a template with an early instance": {
			withUnits("vpn@.service", network, "b.service", "After=vpn@a.service\nBefore=network-online.target"), "",
		},
		"a name that is not one": {withUnits("a.service\nExecStart=/bin/b.service", online), ""},
		"a name too long":        {withUnits("a"+longest, online), ""},
	} {
		if got := heldBy(t, c.config); got != c.want {
			t.Errorf("%s: held %q, want %q", name, got, c.want)
		}
	}
}

func TestTheAgentIsToldOfTheConfigsUnits(t *testing.T) {
	files := installedBy(t, encode(withUnits("b.service", "[Unit]", `a\x2db.mount`, "[Unit]", "*.service", "[Unit]")))
	if want := `units='a\x2db.mount b.service'`; !bytes.Contains(files["/etc/kindling/agent.env"], []byte(want)) {
		t.Errorf("%s is missing from:\n%s", want, files["/etc/kindling/agent.env"])
	}
}

func TestUnpackingIsBounded(t *testing.T) {
	t.Parallel()
	padding := gzipped(strings.Repeat(" ", provisioner.MaxConfig))
	var files []object
	for i := range 8 {
		files = append(files, object{"path": fmt.Sprintf("/etc/systemd/system/%d.service", i), "contents": padding})
	}
	last := object{"path": "/etc/systemd/system/app.service", "contents": inline("After=network-online.target")}
	for skipped, want := range []string{"", "app.service"} {
		config := object{"storage": object{"files": append(slices.Clone(files[skipped:]), last)}}
		if got := heldBy(t, config); got != want {
			t.Errorf("after %d large units: held %q, want %q", len(files)-skipped, got, want)
		}
	}
}
