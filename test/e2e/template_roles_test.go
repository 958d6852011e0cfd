//go:build e2e

package e2e

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// unexercised says why a role holds an action that the functions' code does not call. A key is
// "FUNCTION ACTION RESOURCE", with * for anything.
var unexercised = map[string]string{
	"* logs:CreateLogStream *":               "Lambda writes the function's log with its role",
	"* logs:PutLogEvents *":                  "Lambda writes the function's log with its role",
	"Purge sqs:SendMessage FailedEvents.Arn": "Lambda hands a failed event to the queue with the function's role",

	"Publish sqs:SendMessage FailedEvents.Arn": "Lambda tells the queue of a failed batch with the function's role",
	"Publish dynamodb:* */stream/*":            "Lambda reads the stream with the function's role",
	"Publish kms:Decrypt *":                    "the stream is encrypted with the table's key",
}

// kmsActions maps an action to the KMS action that its service then calls on a customer's key, as the caller.
var kmsActions = map[string]string{
	"dynamodb:GetItem":              "kms:Decrypt",
	"dynamodb:PutItem":              "kms:Decrypt",
	"dynamodb:UpdateItem":           "kms:Decrypt",
	"dynamodb:Query":                "kms:Decrypt",
	"s3:GetObject":                  "kms:Decrypt",
	"s3:PutObject":                  "kms:GenerateDataKey",
	"secretsmanager:GetSecretValue": "kms:Decrypt",
	"secretsmanager:PutSecretValue": "kms:GenerateDataKey",
}

// oneOrMore is IAM's string or list of strings.
type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(o))
}

type statement struct {
	Effect           string
	Action, Resource oneOrMore
	Condition        map[string]map[string]oneOrMore
}

type policy struct {
	PolicyDocument struct{ Statement []statement }
}

func matchesAny(patterns []string, text string) bool {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		expression := "^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$"
		return regexp.MustCompile(expression).MatchString(text)
	})
}

// access is what IAM is asked: an action on a resource, with at most one condition key.
type access struct{ action, resource, key, value string }

// grant is one action, resource and condition value of a statement, so that each can be found unused.
type grant access

func (g grant) allows(a access) bool {
	return g.action == a.action && matchesAny([]string{g.resource}, a.resource) &&
		(g.key == "" || g.key == a.key && matchesAny([]string{g.value}, a.value))
}

func allowed(grants []grant, a access) bool {
	return slices.ContainsFunc(grants, func(g grant) bool { return g.allows(a) })
}

// grants splits a policy into its grants. It fails the test on a statement that it cannot evaluate.
func (p policy) grants(t testing.TB) (grants []grant) {
	t.Helper()
	for _, s := range p.PolicyDocument.Statement {
		like := s.Condition["StringLike"]
		plainAllow := s.Effect == "Allow" && len(s.Action) > 0 && len(s.Resource) > 0
		simpleCondition := len(like) <= 1 && len(s.Condition) == len(like)
		if !plainAllow || !simpleCondition {
			t.Fatalf("these tests judge only an Allow with at most one StringLike: %+v", s)
		}
		if like == nil {
			like = map[string]oneOrMore{"": {""}}
		}
		for _, action := range s.Action {
			wildcard := strings.ContainsAny(action, "*?") || slices.Contains(s.Resource, "*")
			equal(t, action+" or its resource is a wildcard", wildcard, false)
			for _, resource := range s.Resource {
				for key, values := range like {
					for _, value := range values {
						grants = append(grants, grant{action, resource, key, value})
					}
				}
			}
		}
	}
	return grants
}

func (d deployment) role(function string) (grants []grant) {
	d.t.Helper()
	var f struct{ Role string }
	d.properties(function, &f)
	var role struct {
		Policies          []policy
		ManagedPolicyArns []string
	}
	d.properties(strings.TrimSuffix(f.Role, ".Arn"), &role)
	equal(d.t, "the managed policies of "+function, len(role.ManagedPolicyArns), 0)
	for _, p := range role.Policies {
		grants = append(grants, p.grants(d.t)...)
	}
	return grants
}

// accesses returns what a function's calls on a test's stack would ask of IAM in this deployment.
func (d deployment) accesses(function string, s *stack) map[access]bool {
	variables := d.variables(function)
	where := region + ":" + account
	asked := map[access]bool{}
	for _, c := range s.aws.calls() {
		if c.function != strings.ToLower(function) {
			continue
		}
		a := access{action: c.action}
		service, _, _ := strings.Cut(c.action, ":")
		switch {
		case service == "dynamodb":
			table := strings.NewReplacer(
				s.auditTable(), variables["KINDLING_AUDIT_TABLE"], s.name, variables["KINDLING_TABLE"],
			).Replace(c.resource)
			a.resource = "arn:aws:dynamodb:" + where + ":table/" + table
		case service == "events":
			a.resource = strings.Replace(c.resource, s.busARN(), variables["KINDLING_EVENT_BUS"], 1)
		case service == "s3":
			a.resource = "arn:aws:s3:::" + strings.Replace(c.resource, s.name, variables["KINDLING_BUCKET"], 1)
			if bucket, prefix, listing := strings.Cut(a.resource, listedPrefix); listing {
				a.resource = bucket
				a.key, a.value = "s3:prefix", prefix
			}
		case c.resource == s.name:
			a.resource = variables["KINDLING_KEY_RING"]
		default: // The call is for a secret that is named after the stack.
			secret := strings.Replace(c.resource, s.name, variables["KINDLING_STACK"], 1)
			a.resource = "arn:aws:secretsmanager:" + where + ":secret:" + secret + "-AbCdEf"
		}
		asked[a] = true
		if key := variables["KINDLING_KMS_KEY"]; key != "" && kmsActions[c.action] != "" {
			asked[access{kmsActions[c.action], key, "kms:ViaService", service + "." + region + ".amazonaws.com"}] = true
		}
	}
	return asked
}

// auditRoles runs at the end of every test that has a stack, because the peers enforce no policy.
func (s *stack) auditRoles() {
	for _, d := range []deployment{translateTemplate(s.t), translateTemplate(s.t, everyOption...)} {
		for _, function := range d.functions() {
			role := d.role(function)
			for a := range d.accesses(function, s) {
				if !allowed(role, a) {
					s.t.Errorf("the role of %s does not allow %v", function, a)
				}
			}
		}
	}
}

// neededBy reports whether one of the accesses relies on the grant.
func (g grant) neededBy(asked []access) bool {
	if g.key != "kms:ViaService" {
		return slices.ContainsFunc(asked, g.allows)
	}
	// One statement serves all of a role's services, so its action and its service are judged apart.
	unconditional := grant{action: g.action, resource: g.resource}
	viaService := func(a access) bool { return a.key == g.key && matchesAny([]string{g.value}, a.value) }
	return slices.ContainsFunc(asked, unconditional.allows) && slices.ContainsFunc(asked, viaService)
}

// expectNoSpareRights fails for each grant that no call on the stacks needed.
func expectNoSpareRights(t *testing.T, stacks []*stack) {
	const advice = "remove it, add a step to operatorsDay, or give the reason in unexercised"
	excused := slices.Collect(maps.Keys(unexercised))
	eachDeployment(t, func(t *testing.T, d deployment) {
		for _, function := range d.functions() {
			var asked []access
			for _, s := range stacks {
				asked = slices.AppendSeq(asked, maps.Keys(d.accesses(function, s)))
			}
			for _, g := range d.role(function) {
				if !g.neededBy(asked) && !matchesAny(excused, function+" "+g.action+" "+g.resource) {
					t.Errorf("%s never needed %v: %s", function, g, advice)
				}
			}
		}
	})
}

func TestTheTemplateLetsOnlyRegisterReadABundle(t *testing.T) {
	t.Parallel()
	eachDeployment(t, func(t *testing.T, d deployment) {
		for _, function := range d.functions() {
			role := d.role(function)
			readsBundles := func(g grant) bool {
				isRevision := function == "Admin" && strings.HasSuffix(g.resource, "/fleets/*")
				return strings.HasPrefix(g.action, "s3:GetObject") && !isRevision
			}
			equal(t, function+" can read bundles", slices.ContainsFunc(role, readsBundles), function == "Register")

			var f struct{ LoggingConfig struct{ LogGroup string } }
			d.properties(function, &f)
			stream := logGroupARN(f.LoggingConfig.LogGroup) + ":log-stream:1"
			for _, action := range []string{"logs:CreateLogStream", "logs:PutLogEvents"} {
				equal(t, function+" has "+action, allowed(role, access{action: action, resource: stream}), true)
			}
		}
	})
}

func TestTheTemplatesOperatorMayCallEveryAdminRouteItsViewerOnlyReadsAndItsNodeOnlyProves(t *testing.T) {
	t.Parallel()
	d := translateTemplate(t)
	var operator, viewer, node policy
	d.properties("NodePolicy", &node)
	equal(t, "the grants of a node", len(node.grants(t)), 2)
	d.properties("OperatorPolicy", &operator)
	d.properties("ViewerPolicy", &viewer)
	for function, code := range functionCode {
		for _, route := range code.routes {
			a := access{action: "execute-api:Invoke", resource: invokeARN(route.Pattern)}
			isAdmin := function == "Admin"
			isRead := strings.HasPrefix(route.Pattern, "GET ")
			isSignedByNode := route.Pattern == "POST /v1/checkin/aws" || route.Pattern == "POST /v1/refresh/aws"
			equal(t, "an operator may call "+route.Pattern, allowed(operator.grants(t), a), isAdmin)
			equal(t, "a node may call "+route.Pattern, allowed(node.grants(t), a), isSignedByNode)
			equal(t, "a viewer may call "+route.Pattern, allowed(viewer.grants(t), a), isAdmin && isRead)
		}
	}
}
