package identity_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"kindling/internal/identity"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

func (r *rig) newToken() string { return r.issuer.Sign(r.oidcClaims()) }

// tokenWithKeyID is well signed, but under the given ID.
func (r *rig) tokenWithKeyID(id string) string {
	key := r.issuer.SigningKey()
	key.KeyID = id
	return issuertest.SignWith(key, r.oidcClaims())
}

// serveThrough moves the issuer behind a handler, which passes a request on to it by returning false.
func (r *rig) serveThrough(handle func(http.ResponseWriter, *http.Request) bool) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !handle(w, request) {
			r.issuer.ServeHTTP(w, request)
		}
	}))
	r.t.Cleanup(server.Close)
	r.issuer.URL = server.URL
}

func TestKeysAreCachedForAnHour(t *testing.T) {
	r := newRig(t)
	r.admits(r.oidcRule(), r.newToken())
	r.advance(time.Hour - time.Second)
	r.admits(r.oidcRule(), r.newToken())
	r.admits(r.gcpRule(), r.issuer.Sign(r.issuer.GCP(audience, project, gceInstance)))
	r.wantRequests(2)
	r.advance(time.Second)
	r.admits(r.oidcRule(), r.newToken())
	r.wantRequests(4)
}

func TestARotatedKeyIsFollowed(t *testing.T) {
	r := newRig(t)
	old := r.newToken()
	r.admits(r.oidcRule(), old)
	r.issuer.Rotate()
	r.advance(29 * time.Second)
	r.cannotJudge(r.oidcRule(), r.newToken(), "at most once in 30s")
	r.advance(time.Second)
	r.admits(r.oidcRule(), r.newToken())
	r.admits(r.oidcRule(), old)
	r.wantRequests(4)
}

func TestRotationIsFollowedWithoutKeyIDs(t *testing.T) {
	r := newRig(t)
	r.admits(r.oidcRule(), r.tokenWithKeyID(""))
	r.admits(r.oidcRule(), r.tokenWithKeyID(""))
	r.issuer.Rotate()
	r.cannotJudge(r.oidcRule(), r.tokenWithKeyID(""))
	r.advance(30 * time.Second)
	r.admits(r.oidcRule(), r.tokenWithKeyID(""))
	r.wantRequests(4)
}

func TestAWithdrawnKeyIsRefusedWithinAnHour(t *testing.T) {
	r := newRig(t)
	r.admits(r.oidcRule(), r.newToken())
	withdrawn := r.issuer.SigningKey()
	r.issuer.Rotate()
	r.issuer.DropOldKeys()
	r.advance(time.Hour)
	r.refuses(r.oidcRule(), issuertest.SignWith(withdrawn, r.oidcClaims()), "signature")
}

func TestUnknownKeyIDsCannotHammerTheIssuer(t *testing.T) {
	r := newRig(t)
	for second := range 90 {
		proof := r.tokenWithKeyID(fmt.Sprint("unknown-", second))
		if second%30 == 0 {
			r.refuses(r.oidcRule(), proof, "signature")
		} else {
			r.cannotJudge(r.oidcRule(), proof)
		}
		r.admits(r.oidcRule(), r.newToken())
		r.advance(time.Second)
	}
	r.wantRequests(3 * 2)
}

func TestConcurrentLoadsCollapseIntoOne(t *testing.T) {
	r := newRig(t)
	rule, proof := r.oidcRule(), r.newToken()
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if _, err := r.verifier.Verify(t.Context(), rule, binding, ringKey, proof); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	r.wantRequests(2)
}

func TestAnOutageIsAPassingErrorAndIsNotHammered(t *testing.T) {
	r := newRig(t)
	r.issuer.SetDown(true)
	for range 10 {
		r.cannotJudge(r.oidcRule(), r.newToken(), r.issuer.URL, "status 503")
		r.advance(time.Second)
	}
	r.wantRequests(2)
	r.issuer.SetDown(false)
	r.admits(r.oidcRule(), r.newToken())
}

func TestCachedKeysServeThroughAnOutageUntilTheyExpire(t *testing.T) {
	r := newRig(t)
	r.admits(r.oidcRule(), r.newToken())
	r.issuer.SetDown(true)
	r.advance(time.Minute)
	for range 30 {
		r.cannotJudge(r.oidcRule(), r.tokenWithKeyID("unknown"), "status 503")
		r.admits(r.oidcRule(), r.newToken())
		r.advance(time.Second)
	}
	r.wantRequests(2 + 1)
	r.advance(time.Hour)
	r.cannotJudge(r.oidcRule(), r.newToken(), "status 503")
}

func TestASilentIssuerHoldsUpOnlyUnknownKeys(t *testing.T) {
	t.Parallel() // it waits for the load's timeout
	r := newRig(t)
	asked := make(chan struct{})
	r.serveThrough(func(_ http.ResponseWriter, request *http.Request) bool {
		if r.issuer.Requests() < 2 {
			return false
		}
		close(asked)
		<-request.Context().Done()
		return true
	})
	rule, known, unknown := r.oidcRule(), r.newToken(), r.tokenWithKeyID("unknown")
	r.admits(rule, known)
	r.advance(time.Minute)

	loaded := make(chan error, 1)
	go func() { loaded <- Err(r.verifier.Verify(t.Context(), rule, binding, ringKey, unknown)) }()
	<-asked
	r.admits(rule, known)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	Contains(t, fmt.Sprint(Err(r.verifier.Verify(cancelled, rule, binding, ringKey, unknown))), "waiting for the keys")
	Contains(t, fmt.Sprint(<-loaded), "deadline exceeded")
}

func TestACallerThatHangsUpDoesNotFailTheLoadForOthers(t *testing.T) {
	r := newRig(t)
	ctx, hangUp := context.WithCancel(t.Context())
	r.serveThrough(func(http.ResponseWriter, *http.Request) bool {
		hangUp()
		return false
	})
	Check(t, Err(r.verifier.Verify(ctx, r.oidcRule(), binding, ringKey, r.newToken())))
	r.admits(r.oidcRule(), r.newToken())
	r.wantRequests(2)
}

func TestPinnedKeysNeedNoIssuer(t *testing.T) {
	r := newRig(t)
	pinned := r.oidcRule()
	pinned.JWKS = r.issuer.JWKS()
	r.admits(pinned, r.newToken())
	equal(t, Must(r.verifier.CheckKeys(t.Context(), pinned))(t), 1)
	r.wantRequests(0)

	// The keys that another trust has loaded from the same issuer do not count.
	r.issuer.Rotate()
	r.admits(r.oidcRule(), r.newToken())
	r.refuses(pinned, r.newToken(), "signature", "pinned")
}

func TestCheckKeysAsksTheIssuerEveryTime(t *testing.T) {
	r := newRig(t)
	equal(t, Must(r.verifier.CheckKeys(t.Context(), r.oidcRule()))(t), 1)
	r.issuer.Rotate()
	equal(t, Must(r.verifier.CheckKeys(t.Context(), r.oidcRule()))(t), 2)
	r.issuer.SetDown(true)
	Contains(t, fmt.Sprint(Err(r.verifier.CheckKeys(t.Context(), r.oidcRule()))), "status 503")
	r.admits(r.oidcRule(), r.newToken())
}

func TestABadAnswerOfTheIssuerIsAPassingError(t *testing.T) {
	const discovery, keys = issuertest.DiscoveryPath, issuertest.KeysPath
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	keysAt := func(url string) string { return `{"issuer": "ISSUER", "jwks_uri": "` + url + `"}` }
	for _, bad := range []struct{ path, body, want string }{
		{discovery, "<html>", "not the JSON"},
		{discovery, `{"issuer": "ISSUER/other", "jwks_uri": "ISSUER/keys"}`, "must be exactly that"},
		{discovery, keysAt(""), "does not begin with https://"},
		{discovery, keysAt("http://keys.invalid/"), "does not begin with https://"},
		{discovery, keysAt(untrusted.URL + "/?signature=hidden"), "certificate"},
		{discovery, strings.Repeat(" ", 256<<10) + keysAt("ISSUER/keys"), "more than 262144 bytes"},
		{keys, strings.Repeat(" ", 256<<10) + "{}", "more than 262144 bytes"},
		{keys, "{}", "not a JSON Web Key Set"},
		{keys, `{"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}`, "no public signing key"},
	} {
		t.Run(bad.want, func(t *testing.T) {
			r := newRig(t)
			r.serveThrough(func(w http.ResponseWriter, request *http.Request) bool {
				if request.URL.Path == bad.path {
					fmt.Fprint(w, strings.ReplaceAll(bad.body, "ISSUER", r.issuer.URL))
				}
				return request.URL.Path == bad.path
			})
			r.cannotJudge(r.oidcRule(), r.newToken(), bad.want)
			if _, err := r.verify(r.oidcRule(), r.newToken()); strings.Contains(err.Error(), "hidden") {
				t.Errorf("the error holds the keys' URL: %v", err)
			}
		})
	}
}

func TestARedirectToHTTPIsNotFollowed(t *testing.T) {
	r := newRig(t)
	direct := r.issuer.URL
	r.serveThrough(func(w http.ResponseWriter, request *http.Request) bool {
		http.Redirect(w, request, direct+request.URL.Path, http.StatusFound)
		return true
	})
	r.cannotJudge(r.oidcRule(), r.newToken(), "not https")
	r.wantRequests(0)
}

func TestKeysOfUnknownTypesAreSkipped(t *testing.T) {
	r := newRig(t)
	rule := r.oidcRule()
	rule.JWKS = strings.Replace(r.issuer.JWKS(), "[", `[{"kty": "AKP", "pub": "AAAA"}, null, `, 1)
	r.admits(rule, r.newToken())
	equal(t, Must(identity.NewVerifier(r.now).CheckKeys(t.Context(), rule))(t), 1)
}
