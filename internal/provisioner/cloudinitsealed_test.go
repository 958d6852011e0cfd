package provisioner_test

import (
	"testing"

	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/testkit"
	"kindling/internal/validate"
)

func TestASealedCloudInitBundleOpensToNoConfig(t *testing.T) {
	t.Parallel()
	sealedSettings := settings
	sealedSettings.Sealed = true
	cloudInit := provisioner.For(machine.CloudInit)
	for kind, text := range samples() {
		if kind.Format != machine.CloudInit {
			continue
		}
		sealed := testkit.Must(cloudInit.Seal(provisioner.Config{Kind: kind, Data: []byte(text)}, []string{"all"}))(t)
		bundle := cloudInit.RenderBundle(sealed.Open, sealedSettings)
		got, err := cloudInit.OpenBundle(bundle)
		if err != nil || len(got.Config) > 0 || got.Files.Secret() != settings.Secret {
			t.Errorf("%+v: got %q, secret %q, %v", kind, got.Config, got.Files.Secret(), err)
		}
		checked, err := validate.ValidateLiteral(bundle, "")
		if err != nil || !checked.Kind.MIME || len(checked.Warnings) > 0 {
			t.Errorf("%+v: got %v, warnings %q", kind, err, checked.Warnings)
		}
		if _, err := cloudInit.OpenBundle(bundle[:len(bundle)-2]); err == nil {
			t.Errorf("%+v: a bundle that was cut short opened", kind)
		}
	}
}
