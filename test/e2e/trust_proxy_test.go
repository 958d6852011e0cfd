//go:build e2e

package e2e

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"

	"kindling/api"
)

// The proxy knows only STS, so this also shows that the metadata is not asked for through it.
func TestSTSIsFoundInTheInstancesPartitionThroughTheProxy(t *testing.T) {
	t.Parallel()
	const stsHost = "sts." + instanceRegion + "." + partitionDomain
	s, n := startServeAndCloud(t)
	dir := t.TempDir()
	run(t, program(nil, "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN="+stsHost,
		"-addext", "subjectAltName=DNS:"+stsHost, "-keyout", dir+"/key", "-out", dir+"/ca.pem")).exits(t, 0)
	certificate, err := tls.LoadX509KeyPair(dir+"/ca.pem", dir+"/key")
	check(t, err)
	sts := httptest.NewUnstartedServer(http.HandlerFunc(n.serveSTS))
	sts.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	sts.StartTLS()
	t.Cleanup(sts.Close)
	proxy := httptest.NewServer(tunnelTo(sts.Listener.Addr().String(), stsHost))
	t.Cleanup(proxy.Close)

	s.setTrust("nodes", awsTrust, n)
	n.ignite(s.create("node", ignitionConfig("3.3.0"), "--trust", "nodes", "--ca-file", dir+"/ca.pem")).exits(t, 0)
	// The service goes by another name than the metadata's 127.0.0.1, so that it alone is exempt from the proxy.
	settings := "proxy=" + proxy.URL + "\nnoproxy=localhost\nendpoint=http://localhost:${endpoint##*:}\n"
	n.write("/etc/kindling/agent.env", n.read("/etc/kindling/agent.env")+settings)

	n.sh("unset AWS_ENDPOINT_URL_STS; sh /etc/kindling/agent checkin --hold 30").exits(t, 0)
	equal(t, "the instance", s.expectState("node", api.StateRegistered).InstanceID, n.ec2ID)
}
