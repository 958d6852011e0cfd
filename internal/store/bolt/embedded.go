// Package bolt runs Kindling in one process, on bbolt and files, with the same handlers and
// the same sweep as the stack.
package bolt

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/server"
	"kindling/internal/service"
	"kindling/internal/store"
	"kindling/internal/token"
)

// Folder is an open data folder.
type Folder struct {
	Records    *Records
	Objects    *Objects
	Ring       store.Ring
	Secrets    store.Secrets
	AdminToken string
}

// AdminTokenFile is the name of the file in a data folder that holds the admin token.
const AdminTokenFile = "admin-token"

// Open opens a data folder, making whatever is missing. Machines reach it at publicURL.
func Open(dir, publicURL string, now func() time.Time) (*Folder, error) {
	objects := filepath.Join(dir, "objects")
	for _, prefix := range []string{machine.BundlePrefix, fleet.RevisionPrefix} {
		if err := os.MkdirAll(filepath.Join(objects, prefix), 0o700); err != nil {
			return nil, err
		}
	}
	records, err := OpenRecords(filepath.Join(dir, "kindling.db"))
	if err != nil {
		return nil, err
	}
	f := &Folder{Records: records, Objects: &Objects{dir: objects, publicURL: publicURL, now: now}}
	if err := f.openFiles(dir); err != nil {
		return nil, errors.Join(err, records.Close())
	}
	return f, nil
}

func (f *Folder) openFiles(dir string) error {
	tmp, err := newScratch(filepath.Join(dir, ".kindling-tmp"))
	if err != nil {
		return err
	}
	ring := &ringFile{path: filepath.Join(dir, "keyring.json"), scratch: tmp}
	if err := f.ensureRing(ring); err != nil {
		return fmt.Errorf("%s: %w", ring.path, err)
	}
	secrets := filepath.Join(dir, "secrets")
	if err := os.MkdirAll(secrets, 0o700); err != nil {
		return err
	}
	f.Ring, f.Objects.scratch, f.Secrets = ring, tmp, secretFolder(secrets)
	if f.Objects.secret, err = tmp.secret(filepath.Join(dir, "download-key")); err != nil {
		return err
	}
	if f.AdminToken, err = tmp.secret(filepath.Join(dir, AdminTokenFile)); err != nil {
		return err
	}
	return syncDir(f.Objects.dir)
}

func (f *Folder) ensureRing(ring *ringFile) error {
	data, _, err := ring.Load(context.Background())
	if err == nil {
		_, err = token.ParseRing(data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !f.Records.empty() {
		return errors.New("the key ring is missing, and a new one would break every pointer: restore the file, or start with an empty folder")
	}
	key, err := token.NewKey(rand.Reader, f.Objects.now())
	if err != nil {
		return err
	}
	return ring.scratch.write(ring.path, token.Ring{key}.Encode())
}

// Close releases the folder.
func (f *Folder) Close() error { return f.Records.Close() }

// Service makes a service on the folder's stores. The config gives the rest.
func (f *Folder) Service(c service.Config) *service.Service {
	objects := &notifying{Objects: f.Objects}
	c.Records, c.Objects, c.Ring, c.Secrets = f.Records, objects, f.Ring, f.Secrets
	objects.service = service.New(c)
	return objects.service
}

// notifying stands in for S3's Object Created event. What a crash keeps it from doing, Maintain does.
type notifying struct {
	store.Objects
	service *service.Service
}

func (n *notifying) Put(ctx context.Context, key string, data []byte) error {
	err := n.Objects.Put(ctx, key, data)
	if _, err := n.service.ObjectCreated(context.WithoutCancel(ctx), key); err != nil {
		n.service.Log.ErrorContext(ctx, "checking a new object", "key", key, "error", err)
	}
	return err
}

// Handler serves every route. The admin token, as a Bearer token, stands in for IAM.
func (f *Folder) Handler(svc *service.Service) http.Handler {
	origin := func(r *http.Request) server.Origin {
		o := server.Origin{Endpoint: f.Objects.publicURL}
		if subtle.ConstantTimeCompare([]byte(server.Bearer(r)), []byte(f.AdminToken)) == 1 {
			o.Identity = "admin-token"
		}
		return o
	}
	return server.New(svc, origin, slices.Concat(server.RegisterRoutes(), server.AdminRoutes(), []server.Route{f.Objects.downloadRoute()}))
}

const (
	sweepEvery = 2 * time.Second
	tidyEvery  = 5 * time.Minute
)

// Maintain stands in for the schedule, the lifecycle rule and the table's time to live, until the
// context ends.
func (f *Folder) Maintain(ctx context.Context, svc *service.Service) {
	var tidied time.Time
	for {
		_, err := svc.Sweep(ctx)
		if time.Since(tidied) > tidyEvery {
			_, errReconcile := svc.Reconcile(ctx)
			err, tidied = errors.Join(err, errReconcile, f.Records.DropExpired(svc.Now())), time.Now()
		}
		if err != nil && ctx.Err() == nil {
			svc.Log.ErrorContext(ctx, "sweep failed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
		}
	}
}
