package validate_test

import (
	"slices"
	"strings"
	"testing"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/validate"
)

func TestUncheckedPassesWhatValidateRefuses(t *testing.T) {
	cloudInit := machine.ConfigKind{Format: machine.CloudInit}
	mime := machine.ConfigKind{Format: machine.CloudInit, MIME: true}
	for _, c := range []struct {
		name, input, format string
		template            bool
		want                machine.ConfigKind
	}{
		{"bad YAML", cc + "a: b: c\n", "", false, cloudInit},
		{"Latin-1", cc + "a: \xe9\n", "", false, cloudInit},
		{"bad MIME", multipart(namedScript(script), namedScript(script+"ls")), "", false, mime},
		{"unknown text", "hello", machine.CloudInit, false, cloudInit},
		{"white space", " \n", machine.CloudInit, false, cloudInit},
		{"damaged gzip", gz(script)[:20], machine.CloudInit, false, cloudInit},
		{"JSON as cloud-init", "{}", machine.CloudInit, false, cloudInit},
		{"unknown placeholder", cc + "a: @@b@@\n", "", true, cloudInit},
		{
			"bad Ignition", ignition("2.2.0", `"storage": 1`), "", false,
			machine.ConfigKind{Format: machine.Ignition, Spec: "2.2.0"},
		},
		{"no spec", ignition("secret", `"a": 1`), "", false, machine.ConfigKind{Format: machine.Ignition}},
		{"script as Ignition", script, machine.Ignition, false, machine.ConfigKind{Format: machine.Ignition}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := validate.Validate([]byte(c.input), c.format, c.template); err == nil {
				t.Error("Validate accepts it too")
			}
			got, err := validate.Unchecked([]byte(c.input), c.format, c.template)
			if err != nil || got.Kind != c.want || string(got.Data) != c.input {
				t.Fatalf("got %+v, %v", got, err)
			}
			if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "not checked") {
				t.Errorf("warnings %q", got.Warnings)
			}
		})
	}
}

func TestUncheckedStoresWhatValidateWould(t *testing.T) {
	inputs := []string{"\n " + script, "\n" + multipart(part("text/plain", script+"echo é\n"))}
	for text := range cleanConfigs {
		inputs = append(inputs, text, b64(gz(text)), utf16(text))
	}
	for _, c := range slices.Concat(goodCloudInit, oddCloudInit) {
		inputs = append(inputs, c.input)
	}
	for _, input := range inputs {
		want, _ := validate.Validate([]byte(input), "", false)
		got, err := validate.Unchecked([]byte(input), "", false)
		if err != nil || got.Kind != want.Kind || !slices.Equal(got.Data, want.Data) {
			t.Errorf("%q: got %+v, %v; want %+v", input, got, err, want)
		}
	}
}

func TestUncheckedStillRefuses(t *testing.T) {
	const pointer = "#include-once\nhttps://boot.example/v1/boot?token=kdl1.boot.a.b.c\n"
	tooLarge := script + strings.Repeat("#", provisioner.MaxConfig)
	for _, c := range []struct {
		name, input, format string
		template            bool
		reason              refusal.Reason
		says                string
	}{
		{"empty", "", machine.CloudInit, false, refusal.InvalidConfig, "empty"},
		{"too large", tooLarge, "", false, refusal.TooLarge, "4 MiB"},
		{"too large once unwrapped", gz(tooLarge), "", false, refusal.TooLarge, "4 MiB"},
		{"placeholders", script + strings.Repeat("@@machine.id@@ ", 1001), "", true, refusal.InvalidConfig, "limit"},
		{"pointer", gz(pointer), "", false, refusal.InvalidConfig, "Kindling pointer"},
		{"raw pointer", pointer, machine.Raw, false, refusal.InvalidConfig, "Kindling pointer"},
		{"pointer in a part", multipart(part("text/plain", pointer)), "", false, refusal.InvalidConfig, "pointer"},
		{"unknown text", "hello", "", false, refusal.InvalidConfig, "give `format: ignition`"},
		{"other JSON", "{}", "", false, refusal.InvalidConfig, "give `format: ignition`"},
		{"unknown format", script, "butane", false, refusal.InvalidRequest, "`format` is"},
	} {
		_, err := validate.Unchecked([]byte(c.input), c.format, c.template)
		if refusal.ReasonOf(err) != c.reason || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v; want %s with %q", c.name, err, c.reason, c.says)
		}
	}
}
