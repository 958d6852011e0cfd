package aws

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// These tests check two things that some releases of the SDK get wrong, so that an upgrade shows them.

func sdkConfig(t *testing.T, handler http.HandlerFunc) aws.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, HTTPClient: server.Client(),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
	}
}

// lateSender stalls the goroutine that has written a request's last byte, as a busy CPU does.
type lateSender struct {
	net.Conn
	resume <-chan struct{}
}

func (c lateSender) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if bytes.HasSuffix(p, []byte("}")) {
		<-c.resume
	}
	return n, err
}

type clientFunc func(*http.Request) (*http.Response, error)

func (f clientFunc) Do(r *http.Request) (*http.Response, error) { return f(r) }

// onRead calls do before each read.
type onRead struct {
	io.ReadCloser
	do func()
}

func (r onRead) Read(p []byte) (int, error) {
	r.do()
	return r.ReadCloser.Read(p)
}

// A reply can arrive before the goroutine that sent the request has finished. The SDK must not send the
// request again then, because each extra copy of an increment takes a place from a fleet's limit.
func TestAReplyThatOvertakesItsSenderCausesNoResend(t *testing.T) {
	var requests atomic.Int32
	reading := make(chan struct{})
	config := sdkConfig(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		<-reading
		time.Sleep(50 * time.Millisecond) // for the sender to finish
		fmt.Fprint(w, "{}")
	})
	transport := &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		return lateSender{conn, reading}, err
	}}
	resume := sync.OnceFunc(func() { close(reading) })
	defer resume()
	config.HTTPClient = clientFunc(func(r *http.Request) (*http.Response, error) {
		resp, err := transport.RoundTrip(r)
		if err == nil {
			resp.Body = onRead{resp.Body, resume}
		}
		return resp, err
	})

	table := Table{Client: dynamodb.NewFromConfig(config), Name: "table"}
	if err := table.Increment(t.Context(), "counter", "web", 1, time.Now()); err != nil {
		t.Fatal(err)
	}
	if n := requests.Load(); n != 1 {
		t.Errorf("one increment was sent %d times", n)
	}
}

// S3 lists a key's versions and delete markers mixed, newest first.
func TestDeleteFindsVersionsBetweenDeleteMarkers(t *testing.T) {
	deletes := make(chan string, 10)
	config := sdkConfig(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			deletes <- r.URL.Query().Get("versionId")
			w.Header().Set("X-Amz-Delete-Marker", "true")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		fmt.Fprint(w, "<ListVersionsResult>")
		for i, element := range []string{"DeleteMarker", "Version", "DeleteMarker", "Version"} {
			fmt.Fprintf(w, "<%[1]s><Key>key</Key><VersionId>%[1]s%d</VersionId></%[1]s>", element, i)
		}
		fmt.Fprint(w, "</ListVersionsResult>")
	})
	bucket := NewBucket(s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle = true }), "bucket", "", false)
	if err := bucket.Delete(t.Context(), "key"); err != nil {
		t.Fatal(err)
	}
	var got []string
	for len(deletes) > 0 {
		got = append(got, <-deletes)
	}
	if want := []string{"", "Version1", "Version3", "DeleteMarker0", "DeleteMarker2"}; !slices.Equal(got, want) {
		t.Errorf("deleted %q, want %q", got, want)
	}
}
