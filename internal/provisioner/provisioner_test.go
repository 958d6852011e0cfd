package provisioner_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/testkit"
	"kindling/internal/validate"
)

var settings = agent.Settings{
	Name: "web-1", ID: "0123abcd", Endpoint: "https://boot.example", Secret: "kdl1.checkin.secret",
}

var specs = strings.Fields("2.0.0 2.1.0 2.2.0 2.3.0 2.4.0 3.0.0 3.1.0 3.2.0 3.3.0 3.4.0 3.5.0 3.6.0")

func ignitionKind(spec string) machine.ConfigKind {
	return machine.ConfigKind{Format: machine.Ignition, Spec: spec}
}

func samples() map[machine.ConfigKind]string {
	const (
		oldest    = `{"ignition": {"version": "2.0.0"}}`
		withUser  = "{\"ignition\": {\"version\": \"3.4.0\"},\r\n\"passwd\": {\"users\": [{\"name\": \"<zoë>\"}]}}\n"
		script    = "#!/bin/sh\necho é\nKINDLING_FILE_ENDS\n"
		multipart = "Content-Type: multipart/mixed; boundary=B\r\n\r\n--B\r\n\r\n#!/bin/sh\r\n--B--\r\n"
	)
	return map[machine.ConfigKind]string{
		ignitionKind("2.0.0"):                   oldest,
		ignitionKind("3.4.0"):                   withUser,
		{Format: machine.CloudInit}:             script + strings.Repeat("#", 200),
		{Format: machine.CloudInit, MIME: true}: multipart,
	}
}

// requireValid checks a document that Kindling wrote around a config of that spec.
func requireValid(t *testing.T, data []byte, configSpec string) {
	t.Helper()
	got, err := validate.ValidateLiteral(data, machine.Ignition)
	if err != nil || len(got.Warnings) > 0 {
		t.Fatalf("got %v, warnings %q", err, got.Warnings)
	}
	if got.Kind.Spec > configSpec || got.Kind.Spec[0] != configSpec[0] {
		t.Errorf("spec %s around a config of spec %s", got.Kind.Spec, configSpec)
	}
}

func TestIgnitionBundleIsValidInItsSpec(t *testing.T) {
	t.Parallel()
	for _, spec := range specs {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			user := []byte(`{"ignition":{"version":"` + spec + `"}}`)
			n := network(t)
			withNetwork := settings
			withNetwork.Proxy = n.Proxy
			withNetwork.NoProxy = n.NoProxy
			withNetwork.CA = n.CA
			data := renderBundle(ignitionKind(spec), user, withNetwork)
			requireValid(t, data, spec)

			var outer struct {
				Ignition struct {
					Config struct{ Append, Merge []struct{ Source string } }
				}
			}
			err := json.Unmarshal(data, &outer)
			children := append(outer.Ignition.Config.Append, outer.Ignition.Config.Merge...)
			userSource := "data:;base64," + base64.StdEncoding.EncodeToString(user)
			if err != nil || len(children) != 2 || children[0].Source != userSource {
				t.Fatalf("want the user's config and then the agent's; got %d children, %v", len(children), err)
			}
			own, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(children[1].Source, "data:;base64,"))
			if err != nil {
				t.Fatal(err)
			}
			if spec >= "3.1" {
				own, err = agent.Gunzip(bytes.NewReader(own))
			}
			if err != nil {
				t.Fatal(err)
			}
			requireValid(t, own, spec)
		})
	}
}

func TestTheAgentsFilesAreInTheLastChildIfTheConfigHasOneOfThem(t *testing.T) {
	for _, part := range []string{
		`"storage":{"files":[{"path":"/etc/kindling/agent.env"}]}`,
		`"systemd":{"units":[{"name":"kindling-status.timer"}]}`,
	} {
		user := `{"ignition":{"version":"3.3.0"},` + part + `}`
		data := renderBundle(ignitionKind("3.3.0"), []byte(user), settings)
		requireValid(t, data, "3.3.0")
		if bytes.Contains(data, []byte("/etc/kindling/")) {
			t.Errorf("%s would win over a file in the bundle itself", part)
		}
		got, err := provisioner.For(machine.Ignition).OpenBundle(data)
		if err != nil || string(got.Config) != user || got.Files.Secret() != settings.Secret {
			t.Errorf("%s: got %q, secret %q, %v", part, got.Config, got.Files.Secret(), err)
		}
	}
}

func TestAnEarlierDoctorCanOpenTheBundleOfItsTrialMachine(t *testing.T) {
	trial := settings
	trial.Name = "kindling-doctor-abcdefghij"
	var outer struct {
		Ignition struct {
			Config struct{ Merge [2]struct{ Source string } }
		}
	}
	testkit.Check(t, json.Unmarshal(renderBundle(ignitionKind("3.3.0"), []byte("{}"), trial), &outer))
	encoded := strings.TrimPrefix(outer.Ignition.Config.Merge[1].Source, "data:;base64,")
	lastChild := testkit.Must(base64.StdEncoding.DecodeString(encoded))(t)
	if !bytes.Contains(lastChild, base64.StdEncoding.AppendEncode(nil, []byte(trial.Secret+"\n"))) {
		t.Error("the last child lacks the check-in secret, or is compressed")
	}
}

func TestCloudInitBundleIsValidMIME(t *testing.T) {
	for kind, text := range samples() {
		if kind.Format != machine.CloudInit {
			continue
		}
		got, err := validate.ValidateLiteral(renderBundle(kind, []byte(text), settings), "")
		if err != nil || !got.Kind.MIME || len(got.Warnings) > 0 {
			t.Errorf("%+v: got %v, warnings %q", kind, err, got.Warnings)
		}
	}
}

func TestOpenUndoesRender(t *testing.T) {
	for kind, text := range samples() {
		data := renderBundle(kind, []byte(text), settings)
		got, err := provisioner.For(kind.Format).OpenBundle(data)
		if err != nil || string(got.Config) != text || got.Files.Secret() != settings.Secret {
			t.Fatalf("%+v: got %q, secret %q, %v", kind, got.Config, got.Files.Secret(), err)
		}
		hasAgent := bytes.HasPrefix(got.Files["/etc/kindling/agent"], []byte("#!"))
		hasID := bytes.Contains(got.Files["/etc/kindling/machine.env"], []byte(settings.ID))
		if !hasAgent || !hasID {
			t.Errorf("%+v: the agent or machine.env is missing", kind)
		}
		if provisioner.Hash(data) != provisioner.Hash(renderBundle(kind, []byte(text), settings)) {
			t.Errorf("%+v: a second rendering would break the pinned hash", kind)
		}
	}
}

func TestRawBundleIsTheConfigAlone(t *testing.T) {
	const text = "\x00\xffany bytes"
	data := renderBundle(machine.ConfigKind{Format: machine.Raw}, []byte(text), settings)
	got, err := provisioner.For(machine.Raw).OpenBundle(data)
	if err != nil || string(data) != text || string(got.Config) != text || got.Files.Secret() != "" {
		t.Errorf("got %q, %+v, %v", data, got, err)
	}
}

func TestCutOffBundleNeverOpens(t *testing.T) {
	t.Parallel()
	for kind, text := range samples() {
		data := bytes.TrimSpace(renderBundle(kind, []byte(text), settings))
		for n := range len(data) {
			if n > 1000 && n < len(data)-200 && n%101 != 0 { // the middle is all base64
				continue
			}
			if _, err := provisioner.For(kind.Format).OpenBundle(data[:n]); err == nil {
				t.Fatalf("%+v: %d of %d bytes opened", kind, n, len(data))
			}
		}
	}
}

func FuzzOpen(f *testing.F) {
	for kind, text := range samples() {
		f.Add([]byte(text))
		f.Add(renderBundle(kind, []byte(text), settings))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []machine.ConfigKind{ignitionKind("3.4.0"), {Format: machine.CloudInit}} {
			if got, err := provisioner.For(kind.Format).OpenBundle(data); err != nil && got.Config != nil {
				t.Errorf("%s: a config came with an error", kind.Format)
			}
			got, err := provisioner.For(kind.Format).OpenBundle(renderBundle(kind, data, settings))
			if err != nil || !bytes.Equal(got.Config, data) {
				t.Errorf("%s: the config did not come back: %v", kind.Format, err)
			}
		}
	})
}

func renderBundle(kind machine.ConfigKind, config []byte, settings agent.Settings) []byte {
	return provisioner.For(kind.Format).RenderBundle(provisioner.Config{Kind: kind, Data: config}, settings)
}

func network(t *testing.T) machine.Network {
	return machine.Network{
		Proxy:   "https://proxy.example:3128", // Ignition warns of a plain-HTTP proxy for HTTPS
		NoProxy: []string{".example", "10.0.0.0/8", "[::1]"},
		CA:      testkit.Certificate(t),
	}
}
