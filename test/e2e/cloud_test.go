//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kindling/internal/testkit/issuertest"
)

const (
	nodeProject = "our-project"
	nodeTenant  = "acme"
	// tokenCommand finds its server by a variable, because each node has its own.
	tokenCommand = `curl -q -sf --get --data-urlencode "audience=$KINDLING_AUDIENCE" "$TOKEN_SERVER/token"`
)

// cloud stands in for all that gives tokens to machines: STS, Compute Engine's metadata server, and the server that
// tokenCommand calls. One issuer signs for the three.
type cloud struct {
	t       testing.TB
	issuer  *issuertest.Issuer
	signers *signers
	nodes   atomic.Int64
}

func newCloud(t testing.TB, s *signers) *cloud {
	return &cloud{t: t, issuer: issuertest.New(t, time.Now), signers: s}
}

// node is an instance of every cloud at once. Each address that its agent could ask for a token is a stand-in's.
type node struct {
	*instance
	cloud                 *cloud
	role, project, tenant string
	ec2ID, number         string

	interceptor atomic.Pointer[interceptor] // in front of STS, Google's metadata server and the token server
	expiredLeft atomic.Int64                // how many of the next tokens have expired already

	mu     sync.Mutex
	tokens []string
}

// launch makes a node with nodeRole, in nodeProject and nodeTenant.
func (c *cloud) launch() *node { return c.launchAs(nodeRole, nodeProject, nodeTenant) }

func (c *cloud) launchAs(role, project, tenant string) *node {
	c.t.Helper()
	count := c.nodes.Add(1)
	n := &node{cloud: c, role: role, project: project, tenant: tenant}
	n.ec2ID, n.number = fmt.Sprintf("i-%017x", count), fmt.Sprint(4520031799277581000+count)
	n.instance = newInstance(c.t, c.signers, role, n.ec2ID)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", n.serveSTS)
	mux.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/identity", n.serveGoogleToken)
	mux.HandleFunc("GET /token", n.serveOIDCToken)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i := n.interceptor.Load(); i != nil && *i != nil {
			(*i)(w, r, mux)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	c.t.Cleanup(server.Close)
	n.env = append(n.env, "AWS_ENDPOINT_URL_STS="+server.URL, "TOKEN_SERVER="+server.URL,
		"GCE_METADATA_HOST="+server.Listener.Addr().String())

	c.t.Cleanup(func() {
		if n.has("/spied") {
			n.expectNoCredentialIn("the programs' arguments and environment", n.read("/spied"))
		}
	})
	return n
}

// intercept puts an interceptor in front of every later request for a token. Passing nil removes it.
func (n *node) intercept(i interceptor) { n.interceptor.Store(&i) }

// startPod makes a host with a disk of its own, which reaches all that the node does, and its TPM if it has one.
func (n *node) startPod() *host {
	n.t.Helper()
	pod := newHost(n.t)
	pod.env = slices.Clone(n.env)
	if n.has("/tpm") {
		pod.installTPMTools()
		for _, socket := range []string{"/tpm", "/tpm.ctrl"} {
			check(n.t, os.Link(n.root+socket, pod.root+socket))
		}
	}
	return pod
}

func (n *node) sign(claims issuertest.Claims) string {
	if n.expiredLeft.Add(-1) >= 0 {
		claims = claims.With("exp", time.Now().Add(-time.Hour).Unix())
	}
	token := n.cloud.issuer.Sign(claims)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.tokens = append(n.tokens, token)
	return token
}

// expectNoCredentialIn looks for the role's credentials, and for the signature of each token so far.
func (n *node) expectNoCredentialIn(what, text string) {
	n.t.Helper()
	p := n.credentials.Load()
	secrets := []string{p.SecretAccessKey, p.SessionToken}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, token := range n.tokens {
		secrets = append(secrets, token[strings.LastIndexByte(token, '.'):])
	}
	noSecrets(n.t, what, text, secrets...)
}

const stsAnswer = `<GetWebIdentityTokenResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
  <GetWebIdentityTokenResult>
    <WebIdentityToken>%s</WebIdentityToken>
    <Expiration>%s</Expiration>
  </GetWebIdentityTokenResult>
</GetWebIdentityTokenResponse>
`

// stsError quotes the session token in its message, as STS does for a wrong signature.
func stsError(status int, code string) interceptor {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<ErrorResponse>\n  <Error>\n    <Type>Sender</Type>\n    <Code>%s</Code>\n"+
			"    <Message>x-amz-security-token:%s</Message>\n  </Error>\n</ErrorResponse>\n",
			code, r.Header.Get("X-Amz-Security-Token"))
	}
}

// serveSTS answers GetWebIdentityToken in the instance's region. The token names the session that signed the request.
func (n *node) serveSTS(w http.ResponseWriter, r *http.Request) {
	signer, isSigned := n.cloud.signers.verify(r, "sts", instanceRegion)
	audience := r.PostFormValue("Audience.member.1")
	isCall := r.PostFormValue("Action") == "GetWebIdentityToken" && r.PostFormValue("Version") == "2011-06-15"
	switch {
	case !isSigned:
		stsError(http.StatusForbidden, "SignatureDoesNotMatch")(w, r, nil)
	case !isCall || audience == "" || r.PostFormValue("SigningAlgorithm") != "RS256":
		stsError(http.StatusBadRequest, "ValidationError")(w, r, nil)
	default:
		session := signer.arn[strings.LastIndexByte(signer.arn, '/')+1:]
		token := n.sign(n.cloud.issuer.AWS(audience, n.role, session))
		fmt.Fprintf(w, stsAnswer, token, time.Now().Add(issuertest.Lifetime).UTC().Format(time.RFC3339))
	}
}

// serveGoogleToken names the instance only in the full format, as Compute Engine does.
func (n *node) serveGoogleToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Metadata-Flavor") != "Google" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	number := ""
	if r.FormValue("format") == "full" {
		number = n.number
	}
	fmt.Fprint(w, n.sign(n.cloud.issuer.GCP(r.FormValue("audience"), n.project, number)))
}

func (n *node) serveOIDCToken(w http.ResponseWriter, r *http.Request) {
	claims := issuertest.Claims{"sub": "node-" + n.number, "tenant": n.tenant}
	fmt.Fprint(w, n.sign(n.cloud.issuer.OIDC(r.FormValue("audience"), claims)), "\r\n")
}
