package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/host/serve"
	"kindling/internal/machine"
	"kindling/internal/store/bolt"
	"kindling/internal/telemetry"
)

// serveOptions are the flags of `kindling serve`.
type serveOptions struct {
	dataDir        string
	secretsDir     string
	listenAddress  string
	metricsAddress string
	trustedProxies []string
	publicURL      string
	tlsCertPath    string
	tlsKeyPath     string
	auditRetention api.Duration
}

// localServer is the service that `kindling serve` and `kindling demo` run in this process.
type localServer struct {
	listener        net.Listener
	metricsListener net.Listener // nil unless it was asked for
	certificate     *servedCertificate
	endpoint        string // the URL that goes into pointers
	folder          *bolt.Folder
	server          *serve.Server
	log             *slog.Logger
}

// openLocalServer binds the addresses and opens the folder. No request is answered until serveAndClose.
func (a *app) openLocalServer(o serveOptions, log io.Writer) (_ *localServer, err error) {
	proxies, err := parseProxies(o.trustedProxies)
	if err != nil {
		return nil, err
	}
	s := &localServer{log: telemetry.NewLogger(log)}
	defer func() {
		if err != nil {
			s.closeListeners()
		}
	}()
	if err := s.listen(a, o); err != nil {
		return nil, err
	}
	address := s.listener.Addr().(*net.TCPAddr)
	if s.endpoint, err = o.endpointFor(address); err != nil {
		return nil, err
	}
	a.printWarnings(endpointWarnings(s.endpoint, address))
	if s.folder, err = o.openFolder(s.endpoint); err != nil {
		return nil, err
	}
	s.server = serve.New(s.folder, serve.Settings{
		Endpoint: s.endpoint, AuditRetention: time.Duration(o.auditRetention), TrustedProxies: proxies, Log: s.log,
	})
	return s, nil
}

func (s *localServer) listen(a *app, o serveOptions) (err error) {
	if s.listener, err = listenFor("--listen", o.listenAddress); err != nil {
		return err
	}
	if o.metricsAddress != "" {
		if s.metricsListener, err = listenFor("--metrics-listen", o.metricsAddress); err != nil {
			return err
		}
	}
	if o.tlsCertPath == "" {
		return nil
	}
	s.certificate = &servedCertificate{app: a, certPath: o.tlsCertPath, keyPath: o.tlsKeyPath}
	if err := s.certificate.load(); err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	s.listener = tls.NewListener(s.listener, s.certificate.tlsConfig())
	return nil
}

func (s *localServer) closeListeners() {
	for _, listener := range []net.Listener{s.listener, s.metricsListener} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}

func listenFor(flag, address string) (net.Listener, error) {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return nil, fmt.Errorf(
			"%s takes HOST:PORT with a port from 0 to 65535, like 127.0.0.1:8080, :443 or [::1]:8080", flag)
	}
	listener, err := serve.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

func parseProxies(entries []string) (proxies []netip.Prefix, _ error) {
	for _, entry := range entries {
		proxy, err := netip.ParsePrefix(strings.TrimSpace(entry))
		if address, addressErr := netip.ParseAddr(strings.TrimSpace(entry)); addressErr == nil {
			proxy, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, usageErrorf(
				"--trusted-proxy takes IP addresses and CIDR ranges, like 10.0.0.0/8, and not %q", entry)
		}
		proxies = append(proxies, proxy)
	}
	return proxies, nil
}

// endpointFor returns the URL at which machines reach a service that listens on the address.
func (o serveOptions) endpointFor(address *net.TCPAddr) (string, error) {
	switch {
	case o.publicURL != "":
		endpoint, err := machine.NormalizeEndpoint(o.publicURL)
		if err != nil {
			return "", usageErrorf("--public-url: %w", err)
		}
		return endpoint, nil
	case address.IP.IsUnspecified():
		return "", usageErrorf(
			"--listen %s names no address that a pointer could hold: add --public-url", o.listenAddress)
	case o.tlsCertPath != "":
		return "https://" + address.String(), nil
	default:
		return "http://" + address.String(), nil
	}
}

func endpointWarnings(endpoint string, address *net.TCPAddr) []string {
	var warnings []string
	hasPath := strings.Count(endpoint, "/") > 2
	if hasPath {
		warnings = append(warnings, "--public-url has a path, which a proxy in front must strip from each request")
	}
	if !address.IP.IsLoopback() && strings.HasPrefix(endpoint, "http://") {
		warnings = append(warnings,
			"without --tls-cert and --tls-key, configs and tokens cross the network in the clear")
	}
	return warnings
}

func (o serveOptions) openFolder(endpoint string) (*bolt.Folder, error) {
	folder, err := bolt.Open(o.dataDir, endpoint, time.Now)
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	if o.secretsDir == "" {
		return folder, nil
	}
	if err := folder.UseSecrets(o.secretsDir); err != nil {
		closeErr := folder.Close()
		return nil, errors.Join(fmt.Errorf("--secrets: %w", err), closeErr)
	}
	return folder, nil
}

// serveAndClose answers requests until the context ends, and then releases the folder.
func (s *localServer) serveAndClose(ctx context.Context) error {
	serveErr := s.server.Run(ctx, s.listener, s.metricsListener)
	closeErr := s.folder.Close()
	return errors.Join(serveErr, closeErr)
}
