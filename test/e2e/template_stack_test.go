//go:build e2e

package e2e

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"kindling/internal/host/eventbridge"
	"kindling/internal/host/lambda"
	"kindling/internal/machine"
	"kindling/internal/server"
	"kindling/internal/telemetry"
)

const (
	certificateARN = "arn:aws:acm:" + region + ":" + account + ":certificate/1"
	kmsKeyARN      = "arn:aws:kms:" + region + ":" + account + ":key/1"
	eventBusARN    = "arn:aws:events:" + region + ":" + account + ":event-bus/default"
)

// everyOption turns on all that the defaults leave off.
var everyOption = []string{
	"ExistingBucket=existing",
	"KmsKeyArn=" + kmsKeyARN,
	"DomainName=" + serviceHost,
	"CertificateArn=" + certificateARN,
	"HostedZoneId=Z1",
	"DualStack=true",
	"ReservedConcurrency=5",
	"AlarmTopicArn=arn:aws:sns:" + region + ":" + account + ":alarms",
	"EventBusArn=" + eventBusARN,
}

// functionCode is what each function's main package serves, and how it starts.
var functionCode = map[string]struct {
	routes []server.Route
	start  func(lambda.Env)
}{
	"Register": {server.MachineRoutes(nil), func(e lambda.Env) { lambda.Register(e) }},
	"Admin":    {server.AdminRoutes(nil, nil), func(e lambda.Env) { lambda.Admin(e, nil, nil) }},
	"Purge":    {nil, func(e lambda.Env) { lambda.Purge(e) }},
	"Publish":  {nil, func(e lambda.Env) { lambda.Publish(e, eventbridge.Connect) }},
}

// deployment is template.yaml after SAM's translator, with its references resolved.
type deployment struct {
	t         testing.TB
	Resources map[string]struct {
		Type, DeletionPolicy, UpdateReplacePolicy string
		Properties                                json.RawMessage
	}
}

var translations = struct {
	sync.Mutex
	byParameters map[string]string
}{byParameters: map[string]string{}}

// translateTemplate runs SAM's translator once for each set of parameters, which are written as NAME=VALUE.
func translateTemplate(t testing.TB, parameters ...string) deployment {
	t.Helper()
	translations.Lock()
	defer translations.Unlock()
	key := strings.Join(parameters, " ")
	if translations.byParameters[key] == "" {
		args := append([]string{repoPath("scripts/translate_template.py")}, parameters...)
		cmd := program([]string{"AWS_DEFAULT_REGION=" + region}, peer("sam/bin/python"), args...)
		translations.byParameters[key] = run(t, cmd).exits(t, 0).stdout
	}
	d := deployment{t: t}
	check(t, json.Unmarshal([]byte(translations.byParameters[key]), &d))
	return d
}

func eachDeployment(t *testing.T, test func(*testing.T, deployment)) {
	t.Run("defaults", func(t *testing.T) { test(t, translateTemplate(t)) })
	t.Run("every option", func(t *testing.T) { test(t, translateTemplate(t, everyOption...)) })
}

func (d deployment) ofType(kind string) (names []string) {
	for name, r := range d.Resources {
		if r.Type == kind {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

// functions names those that are deployed. Publish is among them only with a bus.
func (d deployment) functions() []string { return d.ofType("AWS::Lambda::Function") }

func (d deployment) properties(name string, into any) {
	d.t.Helper()
	if err := json.Unmarshal(d.Resources[name].Properties, into); err != nil {
		d.t.Fatalf("the properties of %s: %v", name, err)
	}
}

func (d deployment) variables(function string) map[string]string {
	var f struct {
		Environment struct{ Variables map[string]string }
	}
	d.properties(function, &f)
	return f.Environment.Variables
}

// invokeARN is how IAM names a call of a route.
func invokeARN(pattern string) string {
	route := strings.NewReplacer(" ", "", "{", "", "}", "").Replace(pattern)
	return "arn:aws:execute-api:" + region + ":" + account + ":Api/$default/" + route
}

func logGroupARN(name string) string {
	return "arn:aws:logs:" + region + ":" + account + ":log-group:" + name
}

func TestTheTemplateWiresEveryRouteAndNoOther(t *testing.T) {
	t.Parallel()
	d := translateTemplate(t)
	var api struct {
		Body struct {
			Components struct{ SecuritySchemes map[string]map[string]string }
			Paths      map[string]map[string]struct {
				Security    []map[string]any
				Integration struct{ URI, PayloadFormatVersion string } `json:"x-amazon-apigateway-integration"`
			}
		}
	}
	d.properties("Api", &api)
	authorizer := api.Body.Components.SecuritySchemes["AWS_IAM"]
	equal(t, "the authorizer", authorizer["x-amazon-apigateway-authtype"], "awsSigv4")
	permitted := map[string][]string{}
	for _, name := range d.ofType("AWS::Lambda::Permission") {
		var p struct{ FunctionName, SourceArn string }
		d.properties(name, &p)
		permitted[p.FunctionName] = append(permitted[p.FunctionName], p.SourceArn)
	}
	for name, code := range functionCode {
		// A statement takes up to 550 bytes of the 20 KB that a function's policy may have.
		equal(t, "the permissions of "+name+" fit its policy", len(permitted[name]) <= 20*1024/550, true)
		for _, route := range code.routes {
			method, path, _ := strings.Cut(route.Pattern, " ")
			method = strings.ToLower(method)
			wired := api.Body.Paths[path][method]
			delete(api.Body.Paths[path], method)
			contains(t, "the integration of "+route.Pattern, wired.Integration.URI, "/functions/"+name+".Arn/")
			equal(t, "the payload of "+route.Pattern, wired.Integration.PayloadFormatVersion, "2.0")
			equal(t, route.Pattern+" has an authorizer", len(wired.Security) > 0, route.NeedsIdentity)
			needsIAM := len(wired.Security) == 1 && wired.Security[0]["AWS_IAM"] != nil
			equal(t, route.Pattern+" needs IAM", needsIAM, route.NeedsIdentity)
			mayInvoke := matchesAny(permitted[name], invokeARN(route.Pattern))
			equal(t, "the gateway may invoke "+route.Pattern, mayInvoke, true)
		}
	}
	for path, methods := range api.Body.Paths {
		for method := range methods {
			t.Errorf("no function serves %s %s", method, path)
		}
	}
}

func TestTheTemplatesStageHasNoThrottleAndLogsNoPath(t *testing.T) {
	t.Parallel()
	d := translateTemplate(t)
	stages := d.ofType("AWS::ApiGatewayV2::Stage")
	equal(t, "the number of stages", len(stages), 1)
	var stage struct {
		StageName         string
		AccessLogSettings struct{ DestinationArn, Format string }
	}
	d.properties(stages[0], &stage)
	equal(t, "the stage", stage.StageName, "$default")
	equal(t, "a throttle is set", strings.Contains(string(d.Resources[stages[0]].Properties), "Throttling"), false)
	equal(t, "the log's ARN", stage.AccessLogSettings.DestinationArn, logGroupARN("AccessLogs"))
	contains(t, "the log's group", string(d.Resources["AccessLogs"].Properties), `"/aws/vendedlogs/`)

	format := stage.AccessLogSettings.Format
	equal(t, "the format is one line of JSON", json.Valid([]byte(format)) && !strings.Contains(format, "\n"), true)
	contains(t, "the format", format, "$context.requestId")
	// A variable belongs here if an HTTP API has it and it cannot quote a URL or a header.
	harmless := strings.Fields(`requestId requestTime routeKey status responseLatency identity.sourceIp identity.userArn
		error.responseType integration.integrationStatus`)
	for _, variable := range regexp.MustCompile(`\$[\w.]+`).FindAllString(format, -1) {
		name := strings.TrimPrefix(variable, "$context.")
		equal(t, variable+" is known to be harmless", slices.Contains(harmless, name), true)
	}
}

func TestTheTemplateHasIPv6EverywhereOrNowhere(t *testing.T) {
	t.Parallel()
	for _, isOn := range []bool{false, true} {
		isChoice := func(option string) bool { return option == "DualStack=true" && !isOn }
		d := translateTemplate(t, slices.DeleteFunc(slices.Clone(everyOption), isChoice)...)
		for name, word := range map[string]string{"Api": "dualstack", "Domain": "dualstack", "DomainRecordV6": "AAAA"} {
			equal(t, name+" has IPv6", strings.Contains(string(d.Resources[name].Properties), word), isOn)
		}
		equal(t, "downloads have IPv6", d.variables("Register")["KINDLING_DUAL_STACK"] == "true", isOn)
	}
}

func TestTheTemplateSetsEveryVariableThatAFunctionReads(t *testing.T) {
	t.Parallel()
	fromLambda := map[string]string{
		"AWS_REGION":            region,
		"AWS_ACCESS_KEY_ID":     peerKey,
		"AWS_SECRET_ACCESS_KEY": peerKey,
		"AWS_SESSION_TOKEN":     peerKey,
	}
	eachDeployment(t, func(t *testing.T, d deployment) {
		for _, name := range d.functions() {
			variables := d.variables(name)
			maps.Copy(variables, fromLambda)
			getenv := func(variable string) string {
				value, set := variables[variable]
				equal(t, name+" is given "+variable, set, true)
				return value
			}
			functionCode[name].start(lambda.Env{Getenv: getenv, Out: io.Discard})
			main := readFile(t, repoPath("functions", strings.ToLower(name), "main.go"))
			for _, read := range regexp.MustCompile(`(?:Getenv|LookupEnv)\("(\w+)"\)`).FindAllStringSubmatch(main, -1) {
				getenv(read[1])
			}
		}
	})
}

// constants reads the values of a package's string constants of one type.
func constants(t testing.TB, pkg, typeName string) (values []string) {
	t.Helper()
	paths, err := filepath.Glob(repoPath("internal", pkg, "*.go"))
	check(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		check(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				kind, _ := spec.Type.(*ast.Ident)
				if literal, ok := spec.Values[0].(*ast.BasicLit); ok && kind != nil && kind.Name == typeName {
					value, err := strconv.Unquote(literal.Value)
					check(t, err)
					values = append(values, value)
				}
			}
		}
	}
	return values
}

func TestTheTemplatesAlarmsWatchWhatTheCodeEmits(t *testing.T) {
	t.Parallel()
	d := translateTemplate(t, everyOption...)
	metrics := constants(t, "telemetry", "Metric")
	reasons := constants(t, "refusal", "Reason")
	watched := 0
	for _, name := range d.ofType("AWS::CloudWatch::Alarm") {
		var alarm struct {
			Namespace, MetricName string
			AlarmActions          []string
			Dimensions            []struct{ Name, Value string }
		}
		d.properties(name, &alarm)
		equal(t, "the topics of "+name, len(alarm.AlarmActions), 1)
		if strings.HasPrefix(alarm.Namespace, "AWS/") {
			continue
		}
		watched++
		equal(t, "the code has the metric of "+name, slices.Contains(metrics, alarm.MetricName), true)
		var line strings.Builder
		emitter := &telemetry.Metrics{Out: &line, Stack: d.variables("Register")["KINDLING_STACK"]}
		dimensions := map[string]string{}
		for _, dimension := range alarm.Dimensions {
			dimensions[dimension.Name] = dimension.Value
		}
		if metric := telemetry.Metric(alarm.MetricName); metric == telemetry.Refusals {
			equal(t, "the code has the reason of "+name, slices.Contains(reasons, dimensions["Reason"]), true)
			emitter.Refused(dimensions["Reason"])
		} else {
			emitter.Add(metric, 1)
		}
		// CloudWatch matches a metric only by its whole set of dimensions.
		var emitted struct {
			AWS struct {
				CloudWatchMetrics []struct {
					Namespace  string
					Dimensions [][]string
				}
			} `json:"_aws"`
		}
		check(t, json.Unmarshal([]byte(line.String()), &emitted))
		directive := emitted.AWS.CloudWatchMetrics[0]
		equal(t, "the namespace of "+name, alarm.Namespace, directive.Namespace)
		equal(t, "the number of dimensions of "+name, len(dimensions), len(directive.Dimensions[0]))
		for _, dimension := range directive.Dimensions[0] {
			field := strconv.Quote(dimension) + ":" + strconv.Quote(dimensions[dimension])
			contains(t, "the metric of "+name, line.String(), field)
		}
	}
	equal(t, "some alarms watch Kindling's metrics", watched > 0, true)
}

func TestTheTemplateCannotLoseTheRecordsOrTheKeys(t *testing.T) {
	t.Parallel()
	eachDeployment(t, func(t *testing.T, d deployment) {
		for _, name := range []string{"Table", "AuditTable", "KeyRing"} {
			equal(t, name+" on a delete", d.Resources[name].DeletionPolicy, "RetainExceptOnCreate")
			equal(t, name+" on a replacement", d.Resources[name].UpdateReplacePolicy, "Retain")
		}
		// Any change to this makes CloudFormation generate a new ring, in every stack that is updated.
		var ring struct{ GenerateSecretString map[string]any }
		d.properties("KeyRing", &ring)
		pinned, err := json.Marshal(ring.GenerateSecretString)
		check(t, err)
		const want = `{"ExcludePunctuation":true,"GenerateStringKey":"seed","PasswordLength":64,` +
			`"SecretStringTemplate":"{\"format\":1}"}`
		equal(t, "GenerateSecretString", string(pinned), want)
	})

	var policy struct{ Statement []statement }
	check(t, json.Unmarshal([]byte(readFile(t, repoPath("infra/stack-policy.json"))), &policy))
	denied := func(action, name string) bool {
		id := "LogicalResourceId/" + name
		return slices.ContainsFunc(policy.Statement, func(s statement) bool {
			return s.Effect == "Deny" && matchesAny(s.Action, action) && matchesAny(s.Resource, id)
		})
	}
	equal(t, "the stack policy denies replacing the table", denied("Update:Replace", "Table"), true)
	equal(t, "the stack policy denies deleting the table", denied("Update:Delete", "Table"), true)
	equal(t, "the stack policy denies replacing the trail", denied("Update:Replace", "AuditTable"), true)
	equal(t, "the stack policy denies modifying the ring", denied("Update:Modify", "KeyRing"), true)
	equal(t, "the stack policy denies deleting the ring", denied("Update:Delete", "KeyRing"), true)
	// CloudFormation refuses a policy that names a resource whose condition is false.
	eachDeployment(t, func(t *testing.T, d deployment) {
		for _, s := range policy.Statement {
			for _, guarded := range s.Resource {
				if name, ok := strings.CutPrefix(guarded, "LogicalResourceId/"); ok {
					equal(t, "the stack has "+name, d.Resources[name].Type != "", true)
				}
			}
		}
	})
}

type lifecycleRule struct {
	Status, Prefix              string
	ExpirationInDays            int32
	NoncurrentVersionExpiration struct{ NoncurrentDays int32 }
}

func (d deployment) lifecycle() []lifecycleRule {
	var bucket struct {
		LifecycleConfiguration struct{ Rules []lifecycleRule }
	}
	d.properties("Bucket", &bucket)
	return bucket.LifecycleConfiguration.Rules
}

func TestTheTemplatesLifecycleOutlastsEveryBundle(t *testing.T) {
	t.Parallel()
	rules := translateTemplate(t).lifecycle()
	equal(t, "the number of rules", len(rules), 1)
	equal(t, "the rule", rules[0].Status+" "+rules[0].Prefix, "Enabled "+machine.BundlePrefix)
	expiry := time.Duration(rules[0].ExpirationInDays) * 24 * time.Hour
	equal(t, "it outlasts the TTL and the window", expiry > machine.MaxTTL+machine.MaxWindow, true)
}
