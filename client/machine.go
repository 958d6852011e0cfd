package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
)

// Machine does what a booting machine does with a pointer.
type Machine struct {
	Pointer  provisioner.Pointer
	HTTP     *http.Client
	Patience time.Duration // how long to go on retrying a passing fault
	HWID     string        // optional, for a fleet
	Key      string        // the machine key

	// Set by Fetch.
	Ticket   *provisioner.Pointer // what a fleet's first hop gave; clear it to boot afresh
	Contents provisioner.Contents
	Location string // the signed URL that the bundle came from
}

// NewMachine reads a pointer and makes a machine key.
func NewMachine(pointer []byte, patience time.Duration) (*Machine, error) {
	p, err := provisioner.ParsePointer(pointer)
	if err != nil {
		return nil, err
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	m := &Machine{Pointer: p, Patience: patience, Key: hex.EncodeToString(key)}
	m.HTTP, err = NewHTTP(p.Network)
	return m, err
}

// Fetch downloads, verifies and opens the bundle. Like Ignition, it starts again at the service
// when the bucket fails, so that the signature is fresh.
func (m *Machine) Fetch(ctx context.Context) error {
	var data []byte
	err := persist(ctx, m.Patience, func() (err error) {
		for arrived := false; !arrived; {
			if arrived, err = m.Hop(ctx); err != nil {
				return err
			}
		}
		data, err = m.Download(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if m.Pointer.Hash != "" && provisioner.Hash(data) != m.Pointer.Hash {
		return errors.New("the bundle does not have the hash that the pointer pins: it was changed in the bucket or on the way")
	}
	m.Contents, err = provisioner.Open(m.latest().Kind.Format, data)
	return err
}

func (m *Machine) latest() *provisioner.Pointer { return cmp.Or(m.Ticket, &m.Pointer) }

// Hop asks the service once, and takes the ticket or the signed URL that it answers with.
func (m *Machine) Hop(ctx context.Context) (arrived bool, err error) {
	address := m.latest().Endpoint + provisioner.BootPath
	if m.HWID != "" && m.Ticket == nil {
		address += "?hwid=" + url.QueryEscape(m.HWID)
	}
	a, err := m.get(ctx, address, m.latest().Token)
	if err != nil {
		return false, err
	}
	if a.status == http.StatusFound {
		m.Location = a.location
		return true, nil
	}
	if ticket, err := provisioner.ParsePointer(a.body); err == nil && m.Ticket == nil {
		m.Ticket = &ticket
		return false, nil
	}
	return false, a.notKindling()
}

// Download reads the signed URL of the last Fetch.
func (m *Machine) Download(ctx context.Context) ([]byte, error) {
	a, err := m.get(ctx, m.Location, "")
	if err != nil {
		return nil, err
	}
	if a.status != http.StatusOK {
		return nil, &Error{api.Problem{Detail: fmt.Sprintf("the bucket answered %d: check that it is in the stack's region", a.status)}}
	}
	return a.body, nil
}

func (m *Machine) get(ctx context.Context, address, bearer string) (*answer, error) {
	req, err := bearerRequest(ctx, "GET", address, bearer, nil)
	if err != nil {
		return nil, err
	}
	return exchange(m.HTTP, req)
}

func bearerRequest(ctx context.Context, method, address, bearer string, in any) (*http.Request, error) {
	req, _, err := newRequest(ctx, method, address, in)
	if err == nil && bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	return req, err
}

// Secret is what the machine checks in with.
func (m *Machine) Secret() string {
	if m.latest().Kind.Format == provisioner.Raw {
		return m.Pointer.Token
	}
	return m.Contents.Secret()
}

// CheckIn spends the pointer.
func (m *Machine) CheckIn(ctx context.Context) (out api.CheckedIn, err error) {
	err = m.Call(ctx, "POST", "/v1/checkin", "", api.Checkin{Secret: m.Secret(), Key: m.Key}, &out)
	return out, err
}

// ConfirmFiles ends the release of the secret files that came with a check-in.
func (m *Machine) ConfirmFiles(ctx context.Context, name string) error {
	return m.Call(ctx, "PUT", "/v1/status", name+"/"+m.Key, machine.Report{FilesWritten: true}, new(machine.Reported))
}

// Call calls one of the routes for machines, with a Bearer credential if one is given.
func (m *Machine) Call(ctx context.Context, method, path, bearer string, in, out any) error {
	return persist(ctx, m.Patience, func() error {
		req, err := bearerRequest(ctx, method, m.Pointer.Endpoint+path, bearer, in)
		if err != nil {
			return err
		}
		return exchangeJSON(m.HTTP, req, out)
	})
}
