//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// example is a template of infra/. An intrinsic function in short form reads as its bare argument.
type example struct {
	Parameters map[string]map[string]any   `yaml:"Parameters"`
	Resources  map[string]templateResource `yaml:"Resources"`
	source     string
}

// readExample reads a template, and checks that it has only resources of these types. Otherwise a
// policy or an ingress rule could stand beside the ones that a test looks at.
func readExample(t *testing.T, name string, types ...string) example {
	t.Helper()
	e := example{source: readFile(t, repoPath("infra", name))}
	check(t, yaml.Unmarshal([]byte(e.source), &e))
	var found []string
	for _, r := range e.Resources {
		found = append(found, strings.TrimPrefix(r.Type, "AWS::"))
	}
	slices.Sort(found)
	equal(t, "resources", fmt.Sprint(found), fmt.Sprint(types))
	return e
}

func (e example) propertyNames(resource string) string {
	return strings.Join(slices.Sorted(maps.Keys(e.Resources[resource].Properties)), " ")
}

// expectSafeLaunch checks what an instance and a launch template have in common.
func (e example) expectSafeLaunch(t *testing.T, properties any) (profile any) {
	t.Helper()
	var launch struct {
		UserData         map[string]string
		SecurityGroupIDs []string
		MetadataOptions  struct {
			HTTPTokens              string
			HTTPPutResponseHopLimit int
		}
		IamInstanceProfile any
	}
	convert(t, properties, &launch)
	equal(t, "user data", launch.UserData["Fn::Base64"], "Pointer")
	equal(t, "the pointer's NoEcho", e.Parameters["Pointer"]["NoEcho"], true)
	equal(t, "uses of the pointer", strings.Count(e.source, "!Ref Pointer")+strings.Count(e.source, "${Pointer}"), 1)
	equal(t, "IMDS tokens", launch.MetadataOptions.HTTPTokens, "required")
	equal(t, "IMDS hops", launch.MetadataOptions.HTTPPutResponseHopLimit, 1)
	equal(t, "security groups", fmt.Sprint(launch.SecurityGroupIDs), "[SecurityGroup]")
	equal(t, "the security group's properties", e.propertyNames("SecurityGroup"), "GroupDescription VpcId")
	return launch.IamInstanceProfile
}

func TestInstanceExample(t *testing.T) {
	e := readExample(t, "instance.yaml", "EC2::Instance", "EC2::SecurityGroup")
	equal(t, "instance profile", e.expectSafeLaunch(t, e.Resources["Instance"].Properties), nil)
}

func TestAutoScalingExample(t *testing.T) {
	e := readExample(t, "autoscaling.yaml",
		"AutoScaling::AutoScalingGroup",
		"EC2::LaunchTemplate", "EC2::SecurityGroup",
		"IAM::InstanceProfile", "IAM::Role")
	profile := e.expectSafeLaunch(t, e.Resources["LaunchTemplate"].Properties["LaunchTemplateData"])
	equal(t, "instance profile", fmt.Sprint(profile), "map[Arn:NodeProfile.Arn]")
	equal(t, "the profile's roles", fmt.Sprint(e.Resources["NodeProfile"].Properties["Roles"]), "[NodeRole]")
	launchTemplate := fmt.Sprint(e.Resources["Group"].Properties["LaunchTemplate"])
	contains(t, "the group's launch template", launchTemplate, "LaunchTemplateId:LaunchTemplate ")

	equal(t, "the role's properties", e.propertyNames("NodeRole"), "AssumeRolePolicyDocument ManagedPolicyArns")
	var role struct {
		AssumeRolePolicyDocument struct{ Statement []struct{ Principal any } }
		ManagedPolicyArns        any
	}
	convert(t, e.Resources["NodeRole"].Properties, &role)
	trusted := fmt.Sprint(role.AssumeRolePolicyDocument.Statement)
	equal(t, "who may assume the role", trusted, "[{map[Service:ec2.amazonaws.com]}]")
	equal(t, "the role's policies", fmt.Sprint(role.ManagedPolicyArns), "[HasNodePolicy [NodePolicyArn] AWS::NoValue]")
	equal(t, "the default policy", e.Parameters["NodePolicyArn"]["Default"], "")
}
