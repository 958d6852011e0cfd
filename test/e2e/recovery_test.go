//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"kindling/api"
)

// recovery is a service with the machines and the fleet that docs/recovery.md names.
type recovery struct {
	*guide
	o                          operator
	machinePointer, oldPointer string // files
}

// newRecovery leaves web-1 pending, and web-2 and web-3 registered.
func newRecovery(t *testing.T, o operator) recovery {
	r := recovery{guide: newGuide(t, o, "docs/recovery.md"), o: o}
	config := ignitionConfig("3.3.0")
	r.write("config.ign", config)
	r.oldPointer = tempFile(t, o.stdoutOf("fleet", "apply", "workers", "--config", tempFile(t, config)))
	r.machinePointer = tempFile(t, o.create("web-1", config))
	for _, name := range []string{"web-2", "web-3"} {
		o.kindling("fetch", tempFile(t, o.create(name, config)), "--checkin").exits(t, 0)
	}
	return r
}

// goOnAfterTheBackup spends a pointer and revokes a key.
func (r recovery) goOnAfterTheBackup() {
	r.o.kindling("fetch", r.machinePointer, "--checkin").exits(r.t, 0)
	r.o.kindling("machine", "revoke", "web-3").exits(r.t, 0)
}

func (r recovery) expectOnlyWhatWasApproved() {
	r.o.expectState("web-2", api.StateUnapproved)
	r.follow("After a restore")
	r.o.expectState("web-2", api.StateRegistered)
	r.o.expectState("web-3", api.StateRevoked)
	contains(r.t, "the spent pointer", r.o.kindling("fetch", r.machinePointer).exits(r.t, 1).stderr, "revoked")
	r.o.kindling("fetch", r.oldPointer).exits(r.t, 1)
	r.o.kindling("fetch", r.dir+"/user-data", "--checkin").exits(r.t, 0)
}

func (r recovery) expectRepairedConfigs() {
	findings := r.o.kindling("doctor").exits(r.t, 1).stdout
	contains(r.t, "the findings", findings, "fleet workers")
	contains(r.t, "the findings", findings, "machine web-1")
	r.follow("A stored config is damaged or lost")
	r.o.kindling("doctor").exits(r.t, 0)
	r.o.kindling("fetch", r.oldPointer).exits(r.t, 0)
	r.o.kindling("fetch", r.machinePointer).exits(r.t, 0)
}

func TestTheRunbookRecoversServe(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	r := newRecovery(t, s.operator)
	objects, err := filepath.Glob(s.data + "/objects/*/*/*")
	check(t, err)
	for _, path := range objects {
		check(t, os.Truncate(path, 100))
	}
	r.expectRepairedConfigs()

	r.follow("Backing up")
	r.goOnAfterTheBackup()
	s.stop()
	check(t, os.Truncate(s.data+"/kindling.db", 10_000))
	refusal := s.kindling("serve", "--data", s.data, "--listen", s.address).exits(t, 1).stderr
	contains(t, "the refusal to start", refusal, "Nothing was deleted")

	steps := strings.ReplaceAll(codeBlock(t, r.page, "sh", "systemctl"), "/var/lib/kindling", s.data)
	before, after, _ := strings.Cut(steps, "systemctl restart kindling")
	r.run(before).exits(t, 0)
	s.start()
	r.run(after).exits(t, 0)
	r.expectOnlyWhatWasApproved()
}

// runningStack has its lifecycle rule, its bucket's events and a recent sweep, so that the doctor can pass.
func runningStack(t *testing.T) *stack {
	s := newStack(t)
	s.setLifecycle(translateTemplate(t).lifecycle()...)
	s.invokePurge("schedule.json")
	t.Cleanup(s.deliverEvents())
	return s
}

func TestTheRunbookRepairsAStack(t *testing.T) {
	t.Parallel()
	s := runningStack(t)
	r := newRecovery(t, s.operator)
	r.set("STACK=" + s.name)
	_, err := s.s3.PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: &s.name, Key: &s.objects("fleets/")[0], Body: strings.NewReader("{"),
	})
	check(t, err)
	bundle := s.objects("machines/web-1/")[0]
	_, err = s.s3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &s.name, Key: &bundle})
	check(t, err)
	r.expectRepairedConfigs()

	items, err := s.dynamo.Scan(t.Context(), &dynamodb.ScanInput{TableName: &s.name})
	check(t, err)
	for _, item := range items.Items {
		if item["sk"].(*dynamotypes.AttributeValueMemberS).Value == "web-1" {
			item["doc"] = &dynamotypes.AttributeValueMemberS{Value: `{"record":{"na`}
			_, err := s.dynamo.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &s.name, Item: item})
			check(t, err)
		}
	}
	listing := s.kindling("machine", "list").exits(t, 1)
	contains(t, "the listing", listing.stdout, "web-2")
	contains(t, "its complaint", listing.stderr, "kindling discard machine web-1")
	r.follow("A record is damaged")
	equal(t, "objects of the discarded machine", s.bundles("web-1"), 0)
	s.kindling("doctor").exits(t, 0)
}

func TestTheRunbookRecoversAStack(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"kindling backup", "point-in-time recovery"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			s := runningStack(t)
			r := newRecovery(t, s.operator)
			r.set("STACK=" + s.name)
			r.follow("Backing up")
			// The AWS CLI prints a scan as DynamoDB sends it.
			var scan any
			request := map[string]string{"TableName": s.name}
			(&bus{stack: s}).callMoto("dynamodb", "DynamoDB_20120810.Scan", request, &scan)
			r.write("scan.json", toJSON(t, scan))
			r.goOnAfterTheBackup()
			_, err := s.dynamo.DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: &s.name})
			check(t, err)
			s.createTable(s.name, "Table")

			contains(t, "the findings", s.kindling("doctor", "--fix").exits(t, 1).stdout, "kindling restore")
			_, err = s.functions["purge"].invoke([]byte(readFile(t, repoPath("events", "schedule.json"))))
			equal(t, "the sweep fails", err != nil, true)
			equal(t, "configs that the stack kept", len(s.objects("fleets/")), 1)

			if source == "kindling backup" {
				r.run("kindling restore backup.jsonl").exits(t, 0)
			} else {
				r.standIn("aws", `[ "$2" != scan ] || cat scan.json`)
				r.set("TABLE="+s.name, "BEFORE_THE_LOSS=2026-01-01T00:00:00Z")
				r.follow("The records of a stack are lost")
			}
			s.invokePurge("schedule.json")
			r.expectOnlyWhatWasApproved()
			equal(t, "the fleet's configs", len(s.objects("fleets/")), 1)
		})
	}
}

func TestTheDoctorProvesTheMembersIndexAndTheRightToWriteTheRing(t *testing.T) {
	t.Parallel()
	s := runningStack(t)
	for check, isDenied := range map[string]func(call) bool{
		"members index": func(c call) bool { return strings.HasSuffix(c.resource, "/index/members") },
		"key ring":      func(c call) bool { return c.action == "secretsmanager:UpdateSecretVersionStage" },
	} {
		s.aws.inject(func(c call) *fault {
			if isDenied(c) {
				return &fault{http.StatusBadRequest, "AccessDeniedException"}
			}
			return nil
		})
		equal(t, "the verdict on "+check, s.doctor(1)[check].Verdict, api.VerdictFailed)
	}
}
