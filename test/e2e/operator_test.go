//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/testkit/bustest"
)

// operatorsDay is everything that is done to a stack, in order. A role may hold only the rights
// that these steps need, so a feature that needs a new right adds a step, before the drain.
var operatorsDay = []func(*stack){
	bootAndProveThePurge,
	expireAndPrune,
	passTheDoctor,
	rotateAndRetire,
	bootAFleetAndDeleteIt,
	joinAClusterAndTerminate,
	refreshUnderARole,
	publishADeletion,
	askWhoGotTheSecret,
	drainEverything,
}

func TestAnOperatorsDayNeedsEveryRightOfEveryRole(t *testing.T) {
	t.Parallel()
	plain := newStack(t)
	versioned := newStack(t)
	versioned.keepVersions()
	stacks := []*stack{plain, versioned}
	for _, s := range stacks {
		s.setLifecycle(translateTemplate(t).lifecycle()...)
		for _, step := range operatorsDay {
			step(s)
		}
	}
	expectNoSpareRights(t, stacks)
}

func bootAndProveThePurge(s *stack) {
	pointer := tempFile(s.t, s.create("node", ignitionConfig("3.3.0")))
	var receipt api.Receipt
	s.json(&receipt, "machine", "receipt", "node")
	equal(s.t, "the object is absent before the boot", receipt.ObjectAbsent, false)
	s.kindling("fetch", pointer, "--checkin").exits(s.t, 0)
	s.expectPurged("node", api.StateRegistered)
	s.json(&receipt, "machine", "receipt", "node")
	equal(s.t, "the object is absent after the check-in", receipt.ObjectAbsent, true)
	equal(s.t, "the creator", receipt.Machine.CreatedBy, operatorARN)
}

func expireAndPrune(s *stack) {
	s.create("forgotten", ignitionConfig("3.3.0"), "--ttl", shortTTL.String())
	time.Sleep(shortTTL)
	sweep := s.invokePurge("schedule.json")
	contains(s.t, "the sweep", sweep, `"overdue":0`)
	contains(s.t, "the dry run", s.stdoutOf("machine", "prune", "--dry-run"), "forgotten")
	s.kindling("machine", "prune").exits(s.t, 1) // Nobody answers its question.
	s.expectPurged("forgotten", api.StateExpired)
	s.kindling("machine", "prune", "--yes").exits(s.t, 0)
	s.kindling("machine", "show", "forgotten").exits(s.t, 1)
	s.expectState("node", api.StateRegistered)
}

func passTheDoctor(s *stack) {
	defer s.deliverEvents()()
	findings := s.doctor(0)
	checks := []string{
		"events", "sweep", "bucket lifecycle", "trial: purge", "trial: replay", "trial: fleet", "trial: fleet delete",
		"trusts", "trial: proof", "trial: secret file", "trial: sealed release", "trial: sealed delete",
	}
	for _, name := range checks {
		equal(s.t, "the verdict on "+name, findings[name].Verdict, api.VerdictOK)
	}
}

func rotateAndRetire(s *stack) {
	pointer := tempFile(s.t, s.create("signed-before", ignitionConfig("3.3.0")))
	var keys []api.SigningKey
	s.json(&keys, "key", "rotate")
	equal(s.t, "keys after a rotation", len(keys), 2)
	old := keys[0].ID
	refusal := s.kindling("key", "retire", old).exits(s.t, 1).stderr
	contains(s.t, "the refusal to retire", refusal, "signed-before")
	s.kindling("fetch", pointer).exits(s.t, 0)
	s.kindling("machine", "delete", "signed-before").exits(s.t, 0)
	s.kindling("machine", "delete", "node").exits(s.t, 0)
	s.kindling("key", "retire", old).exits(s.t, 0)
	s.json(&keys, "key", "list")
	equal(s.t, "only the new key is left", len(keys) == 1 && keys[0].ID != old, true)
	newPointer := tempFile(s.t, s.create("signed-after", ignitionConfig("3.3.0")))
	s.kindling("fetch", newPointer).exits(s.t, 0)
}

func bootAFleetAndDeleteIt(s *stack) {
	apply := []string{"fleet", "apply", "workers", "--config", tempFile(s.t, ignitionConfig("3.3.0"))}
	pointer := s.stdoutOf(apply...)
	equal(s.t, "the pointer of the same apply, which checks the stored config", s.stdoutOf(apply...), pointer)
	s.kindling("fetch", tempFile(s.t, pointer), "--checkin").exits(s.t, 0)
	var members []api.Machine
	s.json(&members, "machine", "list", "--fleet", "workers")
	equal(s.t, "machines of the fleet", len(members), 1)
	s.expectPurged(members[0].Name, api.StateRegistered)

	revision := s.objects("fleets/")[0]
	s.kindling("fleet", "delete", "workers").exits(s.t, 0)
	equal(s.t, "revisions after the delete", len(s.objects("fleets/")), 0)
	check(s.t, s.stores().Objects.Put(s.t.Context(), revision, []byte(marker)))
	s.invokePurge("object-created.json", sampleKey, revision)
	equal(s.t, "revisions after a late write's event", len(s.objects("fleets/")), 0)
}

func joinAClusterAndTerminate(s *stack) {
	s.kindling("cluster", "set", "prod", "--ca-fingerprint", caFingerprint).exits(s.t, 0)
	h := s.launchInstance(nodeRole, sampleInstance)
	flags := append(s.secretFileFlags(), "--cluster", "prod")
	pointer := s.create("joiner", ignitionConfig("3.3.0"), flags...)
	h.provision(pointer).exits(s.t, 0)
	h.expectSecretFiles()
	contains(s.t, "the machine's directory", h.read("/etc/kindling/directory.json"), "joiner")
	contains(s.t, "the operator's directory", s.stdoutOf("directory", "prod"), "joiner")
	s.invokePurge("instance-terminated.json")
	s.expectState("joiner", api.StateTerminated)
	s.kindling("machine", "delete", "joiner", "--release-instance").exits(s.t, 0)
}

func publishADeletion(s *stack) {
	s.create("published", ignitionConfig("3.3.0"))
	b := s.connectBus()
	s.kindling("machine", "delete", "published").exits(s.t, 0)
	equal(s.t, "the bus took the batch", b.publish(), true)
	equal(s.t, "the events", bustest.Summary(b.received()), "pending>revoked revoked>deleted")
}

func askWhoGotTheSecret(s *stack) {
	equal(s.t, "the releases", s.trail("--secret", "kindling/"+s.name+"/text"), "secret-released joiner")
	contains(s.t, "the whole trail", s.trail(), "key-rotate done")
}

func drainEverything(s *stack) {
	pointer := tempFile(s.t, s.create("waiting", ignitionConfig("3.3.0")))
	check(s.t, s.stores().Objects.Put(s.t.Context(), sampleKey, []byte(marker)))
	s.kindling("drain", "--yes").exits(s.t, 0)
	s.expectPurged("waiting", api.StateRevoked)
	equal(s.t, "objects after the drain", len(s.objects("")), 0)
	refusal := s.kindling("fetch", pointer).exits(s.t, 1).stderr
	contains(s.t, "the error of a fetch", refusal, "revoked")
}

func TestTheDoctorNamesTheFixesForAMisconfiguredBucket(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.keepVersions()
	s.setLifecycle()
	// With nothing at all in the table, the object would be a sign of lost records.
	s.create("earlier", ignitionConfig("3.3.0"))
	s.kindling("machine", "delete", "earlier").exits(t, 0)
	check(t, s.stores().Objects.Put(t.Context(), sampleKey, []byte(marker)))
	findings := s.doctor(1, "--event-timeout", "1s")
	for name, fix := range map[string]string{
		"events": "EventBridge notifications", "sweep": "PurgeSweep", "orphaned objects": "doctor --fix",
		"bucket versioning": "replication", "bucket lifecycle": "expires objects after 32 days",
	} {
		contains(t, "the fix for "+name, findings[name].Fix, fix)
	}

	s.setLifecycle(lifecycleRule{Status: "Enabled", ExpirationInDays: 7})
	findings = s.doctor(1, "--event-timeout", "1s")
	contains(t, "the fix for a short rule", findings["bucket lifecycle"].Fix, "narrow that rule")

	s.setLifecycle(translateTemplate(t).lifecycle()...)
	s.invokePurge("schedule.json")
	defer s.deliverEvents()()
	versioning := s.doctor(0, "--fix")["bucket versioning"]
	equal(t, "the verdict on versioning, once all else is mended", versioning.Verdict, api.VerdictWarning)
	equal(t, "objects afterwards", len(s.objects("")), 0)
}

// doctor runs the command, which must end with the code, and returns its findings by check.
func (s *stack) doctor(code int, flags ...string) map[string]api.Finding {
	s.t.Helper()
	args := append([]string{"doctor", "--json"}, flags...)
	printed := s.kindling(args...).exits(s.t, code).stdout
	var findings []api.Finding
	check(s.t, json.Unmarshal([]byte(printed), &findings))
	byCheck := map[string]api.Finding{}
	for _, f := range findings {
		byCheck[f.Check] = f
	}
	return byCheck
}

// deliverEvents stands in for EventBridge until stop is called. It sends the purge function an
// event for each object that appears under machines/.
func (s *stack) deliverEvents() (stop func()) {
	sample := strings.ReplaceAll(readFile(s.t, repoPath("events/object-created.json")), "kindling-local", s.name)
	delivered := map[string]bool{}
	for _, key := range s.objects(machine.BundlePrefix) {
		delivered[key] = true
	}
	bundles := &s3.ListObjectsV2Input{Bucket: &s.name, Prefix: aws.String(machine.BundlePrefix)}
	quit := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-quit:
				return
			case <-time.After(100 * time.Millisecond):
			}
			// A listing may race with a delete, and the next one makes up for it.
			page, err := s.s3.ListObjectsV2(s.t.Context(), bundles)
			if err != nil {
				continue
			}
			for _, object := range page.Contents {
				key := *object.Key
				if delivered[key] {
					continue
				}
				delivered[key] = true
				event := strings.Replace(sample, sampleKey, key, 1)
				if _, err := s.functions["purge"].invoke([]byte(event)); err != nil {
					s.t.Errorf("the event for %s: %v", key, err)
				}
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

func motoS3() *s3.Client {
	return s3.NewFromConfig(peerConfig(motoURL), func(o *s3.Options) { o.UsePathStyle = true })
}

// setLifecycle puts the rules on a bucket of the same name on moto. Versitygw has no lifecycle
// rules, so the recorder sends the functions' calls about them to moto.
func (s *stack) setLifecycle(rules ...lifecycleRule) {
	s.t.Helper()
	_, err := motoS3().CreateBucket(s.t.Context(), &s3.CreateBucketInput{Bucket: &s.name})
	check(s.t, err)
	if len(rules) == 0 {
		return
	}
	var configuration s3types.BucketLifecycleConfiguration
	for _, r := range rules {
		rule := s3types.LifecycleRule{
			Status: s3types.ExpirationStatus(r.Status), Filter: &s3types.LifecycleRuleFilter{Prefix: &r.Prefix},
			Expiration: &s3types.LifecycleExpiration{Days: &r.ExpirationInDays},
		}
		if days := r.NoncurrentVersionExpiration.NoncurrentDays; days > 0 {
			rule.NoncurrentVersionExpiration = &s3types.NoncurrentVersionExpiration{NoncurrentDays: &days}
		}
		configuration.Rules = append(configuration.Rules, rule)
	}
	_, err = motoS3().PutBucketLifecycleConfiguration(s.t.Context(), &s3.PutBucketLifecycleConfigurationInput{
		Bucket:                 &s.name,
		LifecycleConfiguration: &configuration,
	})
	check(s.t, err)
}
