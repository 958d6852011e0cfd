package identity_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"kindling/internal/identity"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

func TestEachPresetNamesItsInstance(t *testing.T) {
	r := newRig(t)
	equal(t, r.admits(r.awsRule(), r.issuer.Sign(r.issuer.AWS(audience, nodeRole, ec2Instance))), ec2Instance)
	equal(t, r.admits(r.gcpRule(), r.issuer.Sign(r.issuer.GCP(audience, project, gceInstance))),
		"gcp:"+project+":"+gceInstance)
	issuerHash := sha256.Sum256([]byte(r.issuer.URL))
	equal(t, r.admits(r.oidcRule(), r.issuer.Sign(r.oidcClaims())), fmt.Sprintf("oidc:%x:node-1", issuerHash[:6]))
}

func TestAnEC2InstanceHasOneIDByBothRoutes(t *testing.T) {
	r := newRig(t)
	byToken := r.admits(r.awsRule(), r.issuer.Sign(r.issuer.AWS(audience, nodeRole, ec2Instance)))
	signer := "arn:aws:sts::123456789012:assumed-role/node/" + ec2Instance
	equal(t, identity.InstanceOfSigner(identity.CanonicalRole(nodeRole), signer), byToken)
}

func TestAChallengeGivesTheAudienceAndTheCommand(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, _ issuertest.Claims) {
		challenge := Must(r.verifier.Challenge(rule, binding, ringKey, nil, nil))(r.t)
		equal(r.t, challenge.Kind, rule.Kind)
		equal(r.t, challenge.Audience, audience)
		equal(r.t, challenge.TokenCommand, rule.TokenCommand)
		r.wantRequests(0)
	})
}

func TestAWrongIssuerIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		other := issuertest.New(r.t, r.now)
		detail := r.refuses(rule, other.Sign(good.With("iss", other.URL+"/theirs")), "issuer", "(iss)", r.issuer.URL)
		if strings.Contains(detail, "theirs") {
			r.t.Errorf("an unverified claim is quoted: %s", detail)
		}
		for _, issuer := range []any{nil, r.issuer.URL + "/", []string{r.issuer.URL}, issuertest.Claims{}} {
			r.refuses(rule, r.issuer.Sign(good.With("iss", issuer)), "issuer")
		}
		equal(r.t, other.Requests(), 0)
		r.wantRequests(0)
	})
}

func TestAnotherKeysSignatureIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		other := issuertest.Offline(r.issuer.URL, r.now) // its key has the same ID
		detail := r.refuses(rule, other.Sign(good.With("aud", "unverified")), "signature")
		if strings.Contains(detail, "unverified") {
			r.t.Errorf("an unverified claim is quoted: %s", detail)
		}
	})
}

func TestChangedClaimsAreRefused(t *testing.T) {
	r := newRig(t)
	parts := strings.Split(r.issuer.Sign(r.oidcClaims().With("tenant", "theirs")), ".")
	parts[1] = base64.RawURLEncoding.EncodeToString(Must(json.Marshal(r.oidcClaims()))(t))
	r.refuses(r.oidcRule(), strings.Join(parts, "."), "signature")
}

func TestKeysThatATokenOffersAreIgnored(t *testing.T) {
	r := newRig(t)
	other := issuertest.New(t, r.now)
	options := (&jose.SignerOptions{EmbedJWK: true}).WithHeader("jku", other.URL+issuertest.KeysPath)
	signer := Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: other.SigningKey().Key}, options))(t)
	signed := Must(signer.Sign(Must(json.Marshal(r.oidcClaims()))(t)))(t)
	r.refuses(r.oidcRule(), Must(signed.CompactSerialize())(t), "signature")
	equal(t, other.Requests(), 0)
}

func TestAWrongAudienceIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		r.admits(rule, r.issuer.Sign(good.With("aud", []string{audience})))
		for _, wrong := range []any{
			nil, "", binding.Endpoint, audience + "0", strings.ToUpper(audience), []string{},
			[]string{audience, "https://vault.example.com"},
		} {
			r.refuses(rule, r.issuer.Sign(good.With("aud", wrong)), "audience", "(aud)")
		}
	})
}

func TestAReplayedTokenIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		captured := r.issuer.Sign(good)
		r.admits(rule, captured)
		for _, other := range otherBindings {
			rejected(r.t, Err(r.verifier.Verify(r.t.Context(), rule, other, ringKey, captured)), "audience")
		}
	})
}

func TestAWrongProjectIsRefused(t *testing.T) {
	r := newRig(t)
	for _, wrong := range []string{"their-project", project + "-2", ""} {
		claims := r.issuer.GCP(audience, wrong, gceInstance)
		// An instance in another project can run as our service account.
		claims["email"] = "node@" + project + ".iam.gserviceaccount.com"
		r.refuses(r.gcpRule(), r.issuer.Sign(claims), "project", "project_id", `"`+wrong+`"`)
	}
}

func TestAWrongRoleIsRefused(t *testing.T) {
	r := newRig(t)
	for _, wrong := range []string{
		"arn:aws:iam::123456789012:role/pod",
		"arn:aws:iam::123456789012:role/node/pod",
		"arn:aws:iam::210987654321:role/pools/node",
		"arn:aws-cn:iam::123456789012:role/pools/node",
		"arn:aws:iam::123456789012:user/pools/node",
	} {
		r.refuses(r.awsRule(), r.issuer.Sign(r.issuer.AWS(audience, wrong, ec2Instance)), "role", "(sub)", wrong)
	}
	good := r.issuer.AWS(audience, nodeRole, ec2Instance)
	r.refuses(r.awsRule(), r.issuer.Sign(good.With("sub", nil)), "role", "missing")
	// Within an account, a role's name is unique whatever its path and case.
	r.admits(r.awsRule(), r.issuer.Sign(good.With("sub", "arn:aws:iam::123456789012:role/Node")))
}

func TestAWrongClaimIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		rule.Claims = map[string][]string{"pool": {"web", "db"}, "tier": {"1"}}
		good = good.With("pool", "db").With("tier", 1)
		r.admits(rule, r.issuer.Sign(good))
		r.admits(rule, r.issuer.Sign(good.With("pool", []string{"cache", "web"})))
		for shown, wrong := range map[string]any{
			"missing": nil, `"Web"`: "Web", `"web "`: "web ", `"true"`: true,
			"an object": issuertest.Claims{"web": "web"}, `the list "a, b"`: []string{"a", "b"},
		} {
			r.refuses(rule, r.issuer.Sign(good.With("pool", wrong)), "pool", "claim pool is "+shown)
		}
		r.refuses(rule, r.issuer.Sign(good.With("tier", 10)), "tier")
		r.refuses(rule, r.issuer.Sign(good.With("pool", nil).With("POOL", "db")), "pool")
	})
}

func TestADotLeadsIntoAnObjectOrIsPartOfAName(t *testing.T) {
	r := newRig(t)
	aws := r.awsRule()
	aws.Claims = map[string][]string{issuertest.STSClaims + ".org_id": {"o-example123"}}
	r.admits(aws, r.issuer.Sign(r.issuer.AWS(audience, nodeRole, ec2Instance)))

	rule := r.oidcRule()
	rule.InstanceClaim = "kubernetes.io.node.uid"
	nested := r.oidcClaims().With("kubernetes.io", issuertest.Claims{"node": issuertest.Claims{"uid": "uid-7"}})
	Contains(t, r.admits(rule, r.issuer.Sign(nested)), ":uid-7")
	r.refuses(rule, r.issuer.Sign(nested.With("kubernetes.io.node.uid", "chosen")), "instance")
}

func TestAlgorithmNoneIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		r.refuses(rule, r.issuer.SignWithNone(good), "algorithm", "(alg)", "RS256")
	})
}

func TestAnHMACWithThePublicKeyIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		r.refuses(rule, r.issuer.SignWithPublicKey(good), "algorithm")
		rule.JWKS = r.issuer.JWKS()
		r.refuses(rule, r.issuer.SignWithPublicKey(good), "algorithm")
	})
}

func TestEachPresetAcceptsOnlyItsAlgorithms(t *testing.T) {
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	Check(t, err)
	keys := map[jose.SignatureAlgorithm]crypto.Signer{
		jose.ES256: Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t),
		jose.ES384: Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))(t),
		jose.EdDSA: edKey,
	}
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		for algorithm, key := range keys {
			r.issuer.RotateTo(algorithm, key)
			rule.JWKS = r.issuer.JWKS()
			if rule.Kind == identity.OIDC || (rule.Kind == identity.AWS && algorithm == jose.ES384) {
				r.admits(rule, r.issuer.Sign(good))
			} else {
				r.refuses(rule, r.issuer.Sign(good), "algorithm")
			}
		}
	})
}

func TestAKeyServesOnlyTheAlgorithmThatItNames(t *testing.T) {
	r := newRig(t)
	key := r.issuer.SigningKey()
	key.Algorithm = string(jose.PS256)
	r.refuses(r.oidcRule(), issuertest.SignWith(key, r.oidcClaims()), "signature")
}

func TestAnExpiredTokenIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		proof := r.issuer.Sign(good)
		r.advance(issuertest.Lifetime + 29*time.Second)
		r.admits(rule, proof)
		r.advance(time.Second)
		r.refusesAsStale(rule, proof, "expiry")
		// A new token would not help this one.
		r.refuses(rule, r.issuer.Sign(good.With("aud", "other")), "audience")
	})
}

func TestATokenWithoutAnExpiryIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		for _, expiry := range []any{nil, "1900000000", -1, 1e300, true} {
			r.refuses(rule, r.issuer.Sign(good.With("exp", expiry)), "expiry", "(exp)")
		}
	})
}

func TestATokenThatIsNotValidYetIsRefused(t *testing.T) {
	r := newRig(t)
	proof := r.issuer.Sign(r.oidcClaims().With("nbf", r.now().Unix()+31))
	r.refusesAsStale(r.oidcRule(), proof, "expiry")
	r.advance(time.Second)
	r.admits(r.oidcRule(), proof)
	r.refuses(r.oidcRule(), r.issuer.Sign(r.oidcClaims().With("nbf", "soon")), "expiry", "(nbf)")
}

func TestATokenWithNoInstanceClaimIsRefused(t *testing.T) {
	r := newRig(t)
	session := r.issuer.AWS(audience, nodeRole, "")
	r.refuses(r.awsRule(), r.issuer.Sign(session), "instance", "ec2_source_instance_arn is missing")
	// A caller chooses its request's tags.
	chosen := issuertest.Claims{"ec2_source_instance_arn": "arn:aws:ec2:us-east-1:123456789012:instance/" + ec2Instance}
	tagged := session.With(issuertest.STSClaims, issuertest.Claims{"request_tags": chosen})
	r.refuses(r.awsRule(), r.issuer.Sign(tagged), "instance")
	r.refuses(r.awsRule(), r.issuer.Sign(r.issuer.AWS(audience, nodeRole, "tpm")), "instance")

	// Whoever can act as the service account gets such a token, on no instance at all.
	r.refuses(r.gcpRule(), r.issuer.Sign(r.issuer.GCP(audience, project, "")), "instance", "format=full")
	r.refuses(r.gcpRule(), r.issuer.Sign(r.issuer.GCP(audience, project, "1:2")), "instance")

	for _, name := range []any{nil, "", true, []string{"node-1"}, "node 1", "node\n1", strings.Repeat("n", 201)} {
		r.refuses(r.oidcRule(), r.issuer.Sign(r.oidcClaims().With("sub", name)), "instance", "(sub is ")
	}
}

func TestLargeNumericIDsKeepEveryDigit(t *testing.T) {
	r := newRig(t)
	for _, id := range []uint64{1<<64 - 1, 1<<64 - 2} {
		engine := issuertest.Claims{"project_id": project, "instance_id": id}
		claims := r.issuer.GCP(audience, project, "").With("google", issuertest.Claims{"compute_engine": engine})
		equal(t, r.admits(r.gcpRule(), r.issuer.Sign(claims)), fmt.Sprintf("gcp:%s:%d", project, id))
		Contains(t, r.admits(r.oidcRule(), r.issuer.Sign(r.oidcClaims().With("sub", id))), fmt.Sprint(":", id))
	}
}

func TestAnOversizedTokenIsRefused(t *testing.T) {
	forEachPreset(t, func(r *rig, rule identity.Rule, good issuertest.Claims) {
		r.refuses(rule, r.issuer.Sign(good.With("padding", strings.Repeat("x", 12<<10))), "size", "16384")
		r.wantRequests(0)
		r.admits(rule, r.issuer.Sign(good.With("padding", strings.Repeat("x", 11<<10))))
	})
}

func TestAProofThatIsNoTokenIsRefused(t *testing.T) {
	r := newRig(t)
	good := r.issuer.Sign(r.oidcClaims())
	for _, proof := range []string{"", "text", "a.b.c", "Bearer " + good, good + ".", `{"token":"` + good + `"}`} {
		r.refuses(r.oidcRule(), proof, "proof")
	}
	r.wantRequests(0)
}

func TestAQuotedClaimIsShortAndPrintable(t *testing.T) {
	r := newRig(t)
	hostile := "\x1b[2J\n`ttl`\u202e" + strings.Repeat("é", 2000)
	detail := r.refuses(r.oidcRule(), r.issuer.Sign(r.oidcClaims().With("tenant", hostile)), "tenant", `\x1b[2J\n`)
	if len(detail) > 400 || strings.ContainsFunc(detail, func(c rune) bool { return c < ' ' || c > '~' || c == '`' }) {
		t.Errorf("the detail is %q", detail)
	}
}

func TestATrustOfANewerKindIsAPassingError(t *testing.T) {
	verifier := identity.NewVerifier(time.Now)
	_, err := verifier.Verify(t.Context(), identity.Rule{Kind: "azure"}, binding, ringKey, "proof")
	if _, isRejection := errors.AsType[*identity.Rejection](err); err == nil || isRejection {
		t.Errorf("got %#v", err)
	}
}

// FuzzVerify checks that only the issuer's own claims get in, and that every other proof is refused in few words.
func FuzzVerify(f *testing.F) {
	issuer := issuertest.Offline("https://id.example.com", time.Now)
	claims := issuer.OIDC(audience, issuertest.Claims{"tenant": "ours", "sub": "node-1"})
	f.Add(issuer.Sign(claims))
	f.Add(issuer.SignWithNone(claims))
	f.Add(issuer.SignWithPublicKey(claims))
	f.Add("tpm1." + strings.Repeat("0", 64) + ".1800000000." + strings.Repeat("0", 32))
	pinned := oidcRule(issuer.URL)
	pinned.JWKS = issuer.JWKS()
	rules := []identity.Rule{pinned, {Kind: identity.TPM, EKHashes: []string{strings.Repeat("0", 64)}}}
	verifier := identity.NewVerifier(time.Now)
	f.Fuzz(func(t *testing.T, proof string) {
		for _, rule := range rules {
			instance, err := verifier.Verify(t.Context(), rule, binding, ringKey, proof)
			if err == nil && strings.HasSuffix(instance, ":node-1") {
				continue
			}
			if rejection, ok := errors.AsType[*identity.Rejection](err); !ok || len(rejection.Detail) > 400 {
				t.Fatalf("got %q and %#v", instance, err)
			}
		}
	})
}
