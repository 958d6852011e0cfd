package client_test

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"testing"
	"time"

	"kindling/internal/host/serve"
	"kindling/internal/store/bolt"
)

func TestMain(m *testing.M) {
	code, err := runWithService(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// runWithService runs the tests with a service for the examples, which can have no testing.T.
func runWithService(m *testing.M) (code int, err error) {
	dir, err := os.MkdirTemp("", "kindling-examples-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	listener, err := serve.Listen("127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	endpoint := "http://" + listener.Addr().String()
	folder, err := bolt.Open(dir, endpoint, time.Now)
	if err != nil {
		return 0, err
	}
	defer folder.Close()
	err = errors.Join(os.Setenv("KINDLING_ENDPOINT", endpoint), os.Setenv("KINDLING_ADMIN_TOKEN", folder.AdminToken))
	if err != nil {
		return 0, err
	}

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	server := serve.New(folder, serve.Settings{Endpoint: endpoint, Log: slog.New(slog.DiscardHandler)})
	go func() { stopped <- server.Run(ctx, listener, nil) }()
	code = m.Run()
	stop()
	return code, <-stopped
}
