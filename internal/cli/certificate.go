package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
)

// servedCertificate is the certificate of `kindling serve`. It is nil for a service with no TLS.
type servedCertificate struct {
	app               *app
	certPath, keyPath string
	current           atomic.Pointer[tls.Certificate]
}

// load keeps the certificate that it has if the files are not a pair.
func (c *servedCertificate) load() error {
	cert, certErr := c.app.readPEM(c.certPath, maxTLSFile)
	key, keyErr := c.app.readPEM(c.keyPath, maxTLSFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err == nil {
		c.current.Store(&pair)
	}
	return err
}

func (c *servedCertificate) tlsConfig() *tls.Config {
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	}
}

// reloadOn loads the files again at each signal, until the context ends. Connections that are open go on.
func (c *servedCertificate) reloadOn(ctx context.Context, signals <-chan os.Signal, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if c == nil {
			log.InfoContext(ctx, "no certificate to reload")
		} else if err := c.load(); err != nil {
			log.ErrorContext(ctx, "certificate not reloaded, so the old one stays", "error", err)
		} else {
			log.InfoContext(ctx, "certificate reloaded", "notAfter", c.current.Load().Leaf.NotAfter)
		}
	}
}
