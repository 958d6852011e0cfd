//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	awsstore "kindling/internal/store/aws"
	"kindling/internal/store/storetest"
)

func (s *storage) stores() storetest.Stores {
	return storetest.Stores{
		Records: &awsstore.Table{Client: s.dynamo, Name: s.name},
		Trail:   &awsstore.Trail{Client: s.dynamo, Name: s.auditTable()},
		Objects: awsstore.NewBucket(s.s3, s.name, "", false),
		Ring:    &awsstore.Ring{Client: s.secrets, ID: s.name},
	}
}

// These two run alone. Their races keep moto, which answers one call at a time, too busy for a
// neighbour's functions to meet their deadlines.

func TestStoreContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Stores { return newStorage(t).stores() })
}

func TestStoreContractOnAVersionedBucket(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Stores {
		s := newStorage(t)
		s.keepVersions()
		s.s3 = s3.New(s.s3.Options(), func(o *s3.Options) { o.HTTPClient = &http.Client{Transport: &atomicVersions{}} })
		return s.stores()
	})
}

// atomicVersions makes versitygw treat racing deletes as S3 does. It sends one request at a time,
// because versitygw changes a key's versions in several steps with no lock. It also turns the 400
// for deleting a version that was just deleted into a success.
type atomicVersions struct{ sync.Mutex }

func (a *atomicVersions) RoundTrip(r *http.Request) (*http.Response, error) {
	a.Lock()
	defer a.Unlock()
	resp, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	answer := *resp
	deletesVersion := r.Method == http.MethodDelete && r.URL.Query().Get("versionId") != ""
	if deletesVersion && bytes.Contains(body, []byte("Invalid version id")) {
		answer.StatusCode = http.StatusNoContent
		body = nil
	}
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return &answer, err
}
