package identity_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"kindling/internal/identity"
	"kindling/internal/refusal"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

const (
	someIssuer = "https://id.example.com"
	stsIssuer  = "https://a1b2.tokens.sts.global.api.aws"
)

// ruleWith returns a good rule of the kind, with the fields of a JSON object in place of its own.
func ruleWith(t *testing.T, kind identity.Kind, changes string) identity.Rule {
	rule := map[identity.Kind]identity.Rule{
		identity.AWS:  {Kind: kind, Issuer: stsIssuer, Roles: []string{nodeRole}},
		identity.GCP:  {Kind: kind, Projects: []string{project}},
		identity.OIDC: oidcRule(someIssuer),
		identity.TPM:  {Kind: kind, EKHashes: []string{strings.Repeat("ab", 32)}},
	}[kind]
	if strings.Contains(changes, `"claims"`) {
		rule.Claims = nil // or the two would be merged
	}
	Check(t, json.Unmarshal([]byte(changes), &rule))
	return rule
}

func isInvalid(t *testing.T, rule identity.Rule, words ...string) {
	t.Helper()
	_, err := rule.Normalize()
	if refusal.ReasonOf(err) != refusal.InvalidRequest {
		t.Fatalf("got %v for %.300v, want a refusal with %q", err, rule, words)
	}
	Contains(t, err.Error(), words...)
}

func numbered(format string, count int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprintf(format, i)
	}
	return values
}

func TestNormalizeFillsDefaultsAndTidiesLists(t *testing.T) {
	for _, test := range []struct {
		kind        identity.Kind
		given, want string
	}{
		{identity.AWS, `{"claims": {}}`, `{}`},
		{identity.GCP, `{"projects": ["b", "example.com:a", "b"]}`,
			`{"issuer": "https://accounts.google.com", "projects": ["b", "example.com:a"]}`},
		{identity.OIDC, `{"claims": {"a": ["y", "x", "y"]}}`, `{"claims": {"a": ["x", "y"]}}`},
		{identity.TPM, `{"ekHashes": ["` + strings.Repeat("AB:", 31) + `AB", "` + strings.Repeat("aB", 32) + `"]}`,
			`{}`},
	} {
		given := ruleWith(t, test.kind, test.given)
		normal := Must(given.Normalize())(t)
		if want := ruleWith(t, test.kind, test.want); !reflect.DeepEqual(normal, want) {
			t.Errorf("got %+v, want %+v", normal, want)
		}
		if !reflect.DeepEqual(given, ruleWith(t, test.kind, test.given)) {
			t.Errorf("Normalize changed its caller's rule to %+v", given)
		}
		if again := Must(normal.Normalize())(t); !reflect.DeepEqual(again, normal) {
			t.Errorf("a second Normalize gives %+v", again)
		}
	}
}

func TestARuleThatAdmitsEveryCustomerIsRefused(t *testing.T) {
	isInvalid(t, ruleWith(t, identity.AWS, `{"roles": []}`), "`roles`", "every")
	isInvalid(t, ruleWith(t, identity.GCP, `{"projects": []}`), "`projects`", "every")
	for _, claims := range []string{
		`{}`, `{"iss": ["https://id.example.com"]}`, `{"aud": ["kindling"]}`, `{"email_verified": ["true"]}`,
		`{"ver": ["2.0"], "typ": ["Bearer"]}`, `{"tenant": []}`, `{"tenant": [""]}`, `{"tenant": ["*"]}`,
	} {
		isInvalid(t, ruleWith(t, identity.OIDC, `{"claims": `+claims+`}`), "`claims`")
	}
}

func TestAPresetsIssuerIsRefusedAsOIDC(t *testing.T) {
	isInvalid(t, oidcRule("https://accounts.google.com"), "`kind: gcp`")
	isInvalid(t, oidcRule("https://Accounts.Google.com.:443/"), "`kind: gcp`")
	isInvalid(t, oidcRule(stsIssuer), "`kind: aws`")
}

func TestAnIssuerIsHTTPSOrOnLoopback(t *testing.T) {
	for _, good := range []string{
		someIssuer + ":8443/realms/a/", "http://127.0.0.1:1", "http://[::1]:1", "http://localhost:1",
	} {
		Must(oidcRule(good).Normalize())(t)
	}
	for _, bad := range []string{
		"", "id.example.com", "http://id.example.com", "http://127.0.0.1.example.com", "http://192.0.2.1",
		"https://", "file:///keys", "https://user:password@id.example.com", someIssuer + "?a", someIssuer + "#a",
		someIssuer + "/a b", someIssuer + "/" + strings.Repeat("a", 512),
	} {
		isInvalid(t, oidcRule(bad), "`issuer`")
	}
}

func TestAFieldThatTheKindDoesNotUseIsRefused(t *testing.T) {
	for kind, fields := range map[identity.Kind][]string{
		identity.AWS:  {"projects", "instanceClaim", "tokenCommand", "ekHashes"},
		identity.GCP:  {"roles", "instanceClaim", "tokenCommand", "ekHashes"},
		identity.OIDC: {"roles", "projects", "ekHashes"},
		identity.TPM:  {"issuer", "jwks", "roles", "projects", "claims", "instanceClaim", "tokenCommand"},
	} {
		for _, field := range fields {
			value := `"a"`
			switch field {
			case "roles", "projects", "ekHashes":
				value = `["a"]`
			case "claims":
				value = `{"a": ["b"]}`
			}
			isInvalid(t, ruleWith(t, kind, fmt.Sprintf(`{%q: %s}`, field, value)), "does not use `"+field+"`")
		}
	}
}

func TestAMalformedFieldIsRefusedByName(t *testing.T) {
	for _, bad := range []struct {
		kind         identity.Kind
		field, value string
	}{
		{identity.AWS, "kind", `"azure"`},
		{identity.AWS, "issuer", `""`},
		{identity.AWS, "roles", `["arn:aws:iam::123456789012:role/*"]`},
		{identity.AWS, "roles", `["arn:aws:iam::123456789012:instance-profile/node"]`},
		{identity.GCP, "projects", `["123456789012"]`},
		{identity.GCP, "projects", `["My Project"]`},
		{identity.GCP, "projects", `[""]`},
		{identity.OIDC, "claims", `{"a\nb": ["c"]}`},
		{identity.OIDC, "claims", `{"a": ["b\u001b"]}`},
		{identity.OIDC, "instanceClaim", `""`},
		{identity.OIDC, "instanceClaim", `"jti"`},
		{identity.OIDC, "tokenCommand", `" "`},
		{identity.OIDC, "tokenCommand", `"a\u0000b"`},
		{identity.TPM, "ekHashes", `[]`},
		{identity.TPM, "ekHashes", `["abcd"]`},
		{identity.TPM, "ekHashes", `["` + strings.Repeat("g", 64) + `"]`},
	} {
		isInvalid(t, ruleWith(t, bad.kind, fmt.Sprintf(`{%q: %s}`, bad.field, bad.value)), "`"+bad.field+"`")
	}
}

func TestPinnedKeysMustBePublicAndUsable(t *testing.T) {
	issuer := issuertest.Offline(someIssuer, time.Now)
	private := string(Must(json.Marshal(issuer.SigningKey()))(t))
	short := jose.JSONWebKey{Key: &Must(rsa.GenerateKey(rand.Reader, 1024))(t).PublicKey}
	besideAGoodKey := func(key string) string { return strings.Replace(issuer.JWKS(), "[", "["+key+",", 1) }
	for jwks, want := range map[string]string{
		besideAGoodKey(private):                              "private or symmetric",
		besideAGoodKey(`{"kty": "oct", "k": "c2VjcmV0"}`):    "private or symmetric",
		besideAGoodKey(`{"kty": "AKP", "priv": "c2VjcmV0"}`): "private or symmetric",
		private:                      "private or symmetric",
		"-----BEGIN PUBLIC KEY-----": "not a JSON Web Key Set",
		`{"keys": []}`:               "no public signing key",
		`{"keys": [` + string(Must(json.Marshal(short))(t)) + `]}`: "no public signing key",
		strings.Replace(issuer.JWKS(), `"sig"`, `"enc"`, 1):        "no public signing key",
		besideAGoodKey(strings.Repeat("{},", 99) + "{}"):           "at most 100",
	} {
		rule := oidcRule(someIssuer)
		rule.JWKS = jwks
		isInvalid(t, rule, "`jwks`", want)
	}
}

func TestEachLimitOfARuleIsExact(t *testing.T) {
	jwks := issuertest.Offline(someIssuer, time.Now).JWKS()
	for _, limit := range []struct {
		kind identity.Kind
		most int
		set  func(r *identity.Rule, n int)
	}{
		{identity.TPM, 4000, func(r *identity.Rule, n int) { r.EKHashes = numbered("%064x", n) }},
		{identity.AWS, 100, func(r *identity.Rule, n int) { r.Roles = numbered(nodeRole+"%d", n) }},
		{identity.GCP, 100, func(r *identity.Rule, n int) { r.Projects = numbered("project-%d", n) }},
		{identity.OIDC, 64 << 10, func(r *identity.Rule, n int) { r.JWKS = jwks + strings.Repeat(" ", n-len(jwks)) }},
		{identity.OIDC, 4096, func(r *identity.Rule, n int) { r.TokenCommand = strings.Repeat("a", n) }},
		{identity.OIDC, 128, func(r *identity.Rule, n int) { r.InstanceClaim = strings.Repeat("a", n) }},
		{identity.OIDC, 64, func(r *identity.Rule, n int) { r.Claims["tenant"] = numbered("%d", n) }},
		{identity.OIDC, 256, func(r *identity.Rule, n int) { r.Claims["tenant"][0] = strings.Repeat("a", n) }},
		{identity.OIDC, 16, func(r *identity.Rule, n int) {
			for _, name := range numbered("claim%d", n-1) {
				r.Claims[name] = []string{"a"}
			}
		}},
	} {
		rule := ruleWith(t, limit.kind, "{}")
		limit.set(&rule, limit.most)
		Must(rule.Normalize())(t)
		limit.set(&rule, limit.most+1)
		isInvalid(t, rule, fmt.Sprint(limit.most))
	}
}

func TestARuleThatWouldNotFitAnItemIsRefused(t *testing.T) {
	rule := oidcRule(someIssuer)
	for _, name := range numbered("claim%d", 15) {
		rule.Claims[name] = numbered(strings.Repeat("<", 250)+"%d", 64) // JSON takes six bytes for each
	}
	isInvalid(t, rule, "can be stored")
}

func TestNamesInstancesAs(t *testing.T) {
	for _, test := range []struct {
		kind    identity.Kind
		changes string
		want    bool
	}{
		{identity.AWS, `{"issuer": "https://other.example.com", "roles": []}`, true},
		{identity.AWS, `{"kind": "gcp"}`, false},
		{identity.TPM, `{"ekHashes": []}`, true},
		{identity.OIDC, `{"claims": {}, "tokenCommand": "other"}`, true},
		{identity.OIDC, `{"issuer": "https://other.example.com"}`, false},
		{identity.OIDC, `{"instanceClaim": "host"}`, false},
	} {
		got := ruleWith(t, test.kind, "{}").NamesInstancesAs(ruleWith(t, test.kind, test.changes))
		if got != test.want {
			t.Errorf("%s with %s: got %v", test.kind, test.changes, got)
		}
	}
}
