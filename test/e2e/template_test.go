//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// resource decodes the properties of one of template.yaml's resources. Fields match by name, so
// the SDK's types fit. An intrinsic function reads as its bare argument.
func resource(t testing.TB, name string, into any) {
	t.Helper()
	found, ok := resources(t)[name]
	if !ok {
		t.Fatalf("template.yaml has no resource %s", name)
	}
	convert(t, found.Properties, into)
}

type templateResource struct {
	Type       string         `yaml:"Type"`
	Properties map[string]any `yaml:"Properties"`
}

func resources(t testing.TB) map[string]templateResource {
	t.Helper()
	var template struct {
		Resources map[string]templateResource `yaml:"Resources"`
	}
	check(t, yaml.Unmarshal([]byte(readFile(t, repoPath("template.yaml"))), &template))
	return template.Resources
}

// route is an HttpApi event of template.yaml.
type route struct {
	key, function string
	signed        bool
}

func templateRoutes(t testing.TB) (routes []route) {
	t.Helper()
	for name, r := range resources(t) {
		if r.Type != "AWS::Serverless::Function" {
			continue
		}
		var events map[string]struct {
			Type       string
			Properties struct {
				Method, Path string
				Auth         struct{ Authorizer string }
			}
		}
		convert(t, r.Properties["Events"], &events)
		for _, e := range events {
			if e.Type == "HttpApi" {
				routes = append(routes, route{
					key:      strings.ToUpper(e.Properties.Method) + " " + e.Properties.Path,
					function: strings.ToLower(strings.TrimSuffix(name, "Function")),
					signed:   e.Properties.Auth.Authorizer == "AWS_IAM",
				})
			}
		}
	}
	return routes
}

func convert(t testing.TB, from, into any) {
	t.Helper()
	data, err := json.Marshal(from)
	check(t, err)
	check(t, json.Unmarshal(data, into))
}
