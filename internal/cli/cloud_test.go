package cli_test

import (
	"testing"

	"kindling/api"
	"kindling/internal/bootclient"
	. "kindling/internal/testkit"
	"kindling/internal/testkit/issuertest"
)

// cloud is a service whose trust "nodes" admits the instances of my-project, and a shell for it.
type cloud struct {
	*World
	*shell
	issuer *issuertest.Issuer
}

func newCloud(t *testing.T) cloud {
	w := New(t)
	c := cloud{World: w, shell: shellFor(w), issuer: issuertest.New(t, w.Now)}
	c.run(0, "trust set nodes --kind gcp --project my-project --issuer", c.issuer.URL)
	return c
}

// instance makes a machine that holds the pointer, and proves that it is this instance of the project.
func (c cloud) instance(pointer, project, id string) *bootclient.Machine {
	m := c.Machine(pointer)
	m.Prove = func(challenge api.Challenge) (string, error) {
		proof := c.issuer.Sign(c.issuer.GCP(challenge.Audience, project, id))
		c.Secret(proof)
		return proof, nil
	}
	return m
}

// createOn creates a machine under the trust, on an instance of my-project.
func (c cloud) createOn(name, id string) *bootclient.Machine {
	pointer := c.pipe(Ignition).run(0, "machine create --config - --trust nodes", name).stdout
	return c.instance(pointer, "my-project", id)
}

// fetchedName fetches as the machine, and returns the name that it was given.
func (c cloud) fetchedName(m *bootclient.Machine) string {
	Check(c.T, m.Fetch(c.T.Context()))
	name, _ := m.Contents.Files.Machine()
	return name
}
