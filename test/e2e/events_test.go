//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"kindling/api"
	"kindling/internal/provisioner"
)

// The samples go straight to the functions, as under `sam local invoke`.
func TestTheSampleEventsTakeAMachineThroughItsLife(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	send := func(function, sample string, status int, replacements ...string) (answer events.APIGatewayV2HTTPResponse) {
		t.Helper()
		reply := s.invokeSample(function, sample, replacements...)
		check(t, json.Unmarshal([]byte(reply), &answer))
		equal(t, "the status of "+sample, answer.StatusCode, status)
		return answer
	}
	answer := send("admin", "machine-create.json", http.StatusCreated)
	var created api.CreateMachineResponse
	check(t, json.Unmarshal([]byte(answer.Body), &created))
	pointer, err := provisioner.ParsePointer([]byte(created.Pointer))
	check(t, err)

	location := send("register", "boot.json", http.StatusFound, "BOOT_TOKEN", pointer.Token).Headers["Location"]
	_, body := expectGet(t, "the bundle", location, http.StatusOK)
	contents, err := provisioner.For(api.FormatIgnition).OpenBundle([]byte(body))
	check(t, err)
	send("register", "checkin.json", http.StatusOK, "CHECKIN_SECRET", contents.Files.Secret())
	s.expectPurged("web-1", api.StateRegistered)
	send("register", "checkin-aws.json", http.StatusOK, "CHECKIN_SECRET", contents.Files.Secret())
	send("register", "attestation-key.json", http.StatusOK, "CHECKIN_SECRET", contents.Files.Secret())
	send("register", "status.json", http.StatusOK)
	directory := send("register", "directory.json", http.StatusOK).Body
	contains(t, "the directory", directory, "192.0.2.10")
	for _, sample := range []string{"cluster-set.json", "cluster-directory.json", "machine-release.json"} {
		send("admin", sample, http.StatusOK)
	}

	for _, verb := range []string{"show", "list", "revoke", "delete"} {
		sample := "machine-" + verb + ".json"
		answer := send("admin", sample, http.StatusOK)
		contains(t, "the answer to "+sample, answer.Body, created.Machine.ID)
	}
	send("admin", "machine-show.json", http.StatusNotFound)
}
