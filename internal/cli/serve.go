package cli

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/internal/audit"
	"kindling/internal/store/bolt"
)

type serveUntilStopped struct {
	*app
	options serveOptions
}

// serveResult is printed as soon as the service listens.
type serveResult struct {
	Endpoint       string `json:"endpoint"`
	Listen         string `json:"listen"`
	AdminTokenFile string `json:"adminTokenFile"`
	MetricsListen  string `json:"metricsListen,omitempty"`
}

func (a *app) serveCommand() *cobra.Command {
	c := &serveUntilStopped{app: a}
	cmd := newCommand("serve", "Run the service in this process, on a folder, with no AWS", c.run)
	o := &c.options
	cmd.Long = cmd.Short + ".\n\nOn SIGHUP it reads its certificate and key again."
	flags := cmd.Flags()
	flags.StringVar(&o.dataDir, "data", "", "the `DIR` that holds records, bundles and keys; made if missing")
	markRequired(cmd, "data")
	flags.StringVar(&o.secretsDir, "secrets", "",
		"the `DIR` from which secret files are read (default: secrets in the data folder)")
	flags.StringVar(&o.listenAddress, "listen", "127.0.0.1:8080", "the `ADDR` to listen on")
	flags.StringVar(&o.publicURL, "public-url", "",
		"the `URL` at which machines reach this service (default: from --listen)")
	flags.StringVar(&o.tlsCertPath, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&o.tlsKeyPath, "tls-key", "", "the PEM `FILE` with the certificate's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.StringVar(&o.metricsAddress, "metrics-listen", "",
		"serve /metrics for Prometheus, and /healthz, on this `ADDR` too, with no TLS and no credential")
	flags.StringSliceVar(&o.trustedProxies, "trusted-proxy", nil,
		"record the address in X-Forwarded-For of requests from these `ADDRESSES` or CIDR ranges")
	o.auditRetention = api.Duration(audit.DefaultRetention)
	addDurationFlag(cmd, &o.auditRetention, "audit-retention",
		"how long each new audit entry is kept, from 1d to 3650d")
	return cmd
}

func (c *serveUntilStopped) run(ctx context.Context, _ []string) error {
	retention := time.Duration(c.options.auditRetention)
	if retention < audit.MinRetention || retention > audit.MaxRetention {
		return usageErrorf("--audit-retention must be from 1d to 3650d")
	}
	var hangups <-chan os.Signal
	if c.Hangups != nil {
		hangups = c.Hangups()
	}
	server, err := c.openLocalServer(c.options, c.Stderr)
	if err != nil {
		return err
	}
	result := serveResult{
		Endpoint:       server.endpoint,
		Listen:         server.listener.Addr().String(),
		AdminTokenFile: filepath.Join(c.options.dataDir, bolt.AdminTokenFile),
	}
	if server.metricsListener != nil {
		result.MetricsListen = server.metricsListener.Addr().String()
	}
	go server.certificate.reloadOn(ctx, hangups, server.log)
	// A failed write does not stop the service. Run reports it at the end.
	_ = c.printResult(result, func() { c.printHowToConnect(result) })
	return server.serveAndClose(ctx)
}

func (c *serveUntilStopped) printHowToConnect(result serveResult) {
	c.stdoutLinef("Listening on %s. In another shell:", result.Listen)
	c.stdoutLinef(`  export KINDLING_ENDPOINT=%s KINDLING_ADMIN_TOKEN="$(cat %s)"`,
		shellQuoteIfNeeded(result.Endpoint), shellQuoteIfNeeded(result.AdminTokenFile))
}
