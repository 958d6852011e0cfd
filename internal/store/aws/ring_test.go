package aws

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"kindling/internal/refusal"
	"kindling/internal/store"
)

// ringThatFails answers one operation with an error, and collects the IDs of the versions that it is given.
func ringThatFails(t *testing.T, operation, code string) (_ *Ring, versions map[string]bool) {
	versions = map[string]bool{}
	config := sdkConfig(t, func(w http.ResponseWriter, r *http.Request) {
		var put struct{ ClientRequestToken string }
		if json.NewDecoder(r.Body).Decode(&put) == nil && put.ClientRequestToken != "" {
			versions[put.ClientRequestToken] = true
		}
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), operation) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"__type":%q}`, code)
			return
		}
		fmt.Fprintf(w, `{"VersionId":%q}`, put.ClientRequestToken)
	})
	config.RetryMaxAttempts = 1
	return &Ring{Client: secretsmanager.NewFromConfig(config), ID: "ring"}, versions
}

func TestSwapsThatMeetAStaleSecretUseUpOneVersion(t *testing.T) {
	for _, code := range []string{"InvalidParameterException", "ResourceNotFoundException"} {
		ring, versions := ringThatFails(t, "UpdateSecretVersionStage", code)
		for range 3 {
			if err := ring.Swap(t.Context(), "stale", []byte("ring")); !errors.Is(err, store.ErrConflict) {
				t.Errorf("%s: %v", code, err)
			}
		}
		if len(versions) != 1 {
			t.Errorf("%s: stored %v", code, versions)
		}
	}
}

func TestASecretWithNoVersionLeftSaysWhenToTryAgain(t *testing.T) {
	ring, _ := ringThatFails(t, "PutSecretValue", "LimitExceededException")
	err := ring.Swap(t.Context(), "1", []byte("ring"))
	if !refusal.Is(err) || !strings.Contains(err.Error(), "tomorrow") {
		t.Errorf("got %v", err)
	}
}

func TestTheCheckOfTheRingNeedsBothRightsAndOneVersion(t *testing.T) {
	for _, denied := range []string{"PutSecretValue", "UpdateSecretVersionStage", "none"} {
		ring, versions := ringThatFails(t, denied, "AccessDeniedException")
		for range 2 {
			if err := ring.CheckWritable(t.Context()); (err == nil) != (denied == "none") {
				t.Errorf("with %s denied: %v", denied, err)
			}
		}
		if len(versions) != 1 {
			t.Errorf("stored %v", versions)
		}
	}
}
