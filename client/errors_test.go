package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kindling/api"
	"kindling/client"
	. "kindling/internal/testkit"
)

// stranger is a server that is not Kindling, and a patient client of it.
type stranger struct {
	*httptest.Server
	client   *client.Client
	requests atomic.Int64
}

func newStranger(t *testing.T, answer http.HandlerFunc) *stranger {
	s := &stranger{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	s.client = Must(client.New(client.Config{Endpoint: s.URL, Token: "token", RetryFor: time.Minute}))(t)
	return s
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

type signerFunc func(*http.Request, []byte) error

func (f signerFunc) Sign(r *http.Request, body []byte) error { return f(r, body) }

func TestNewRefusesWhatCannotWork(t *testing.T) {
	for _, endpoint := range []string{"", "boot.example", "ftp://a", "https://", "https://u:hunter2@a", "https://a?b"} {
		_, err := client.New(client.Config{Endpoint: endpoint})
		if err == nil || !strings.Contains(err.Error(), "must be a URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", endpoint, err)
		}
	}
	for want, config := range map[string]client.Config{
		"both":       {Endpoint: "https://a", Token: "token", Signer: signerFunc(nil)},
		"line break": {Endpoint: "https://a", Token: "two\nlines"},
	} {
		Contains(t, fmt.Sprint(Err(client.New(config))), want)
	}
}

func TestPrintingAClientShowsNoToken(t *testing.T) {
	c := Must(client.New(client.Config{Endpoint: "https://a", Token: Marker}))(t)
	if printed := fmt.Sprintf("%v %+v %#v", c, c, c); strings.Contains(printed, Marker) {
		t.Error(printed)
	}
}

func TestAnEmptyStateDoesNotListEveryMachine(t *testing.T) {
	s := newStranger(t, answering(200, "{}"))
	listing := s.client.Machines(t.Context(), api.MachineFilter{States: []api.State{""}})
	Refused(t, Err(client.Collect(listing)), 400, api.ReasonInvalidRequest, "empty")
}

func TestANameThatWouldChangeTheRouteIsNeverSent(t *testing.T) {
	s := newStranger(t, answering(200, "{}"))
	for _, name := range []string{"", "..", "a/revoke", "a?state=x", "a#", "Web"} {
		for _, err := range []error{
			Err(s.client.DeleteMachine(t.Context(), name, api.DeleteMachineRequest{})),
			Err(s.client.RevokeFleet(t.Context(), name)),
			Err(s.client.SetTrust(t.Context(), name, api.SetTrustRequest{})),
			Err(s.client.Trust(t.Context(), name)),
			Err(s.client.DeleteTrust(t.Context(), name)),
			Err(s.client.Directory(t.Context(), name)),
			Err(client.Collect(s.client.Members(t.Context(), name))),
		} {
			Refused(t, err, 400, api.ReasonInvalidRequest, "lower-case")
		}
	}
	if s.requests.Load() != 0 {
		t.Errorf("%d requests were sent", s.requests.Load())
	}
}

// A program that takes not-found to mean "deleted" must not hear it from a gateway with a wrong route.
func TestAnotherServersErrorHasAStatusAndNoReason(t *testing.T) {
	for status, body := range map[int]string{
		403: `{"message":"` + Marker + `"}`,
		404: `{"type":"not-found","detail":"` + Marker + `"}`,
	} {
		s := newStranger(t, answering(status, body))
		_, err := s.client.Machine(t.Context(), "a")
		Refused(t, err, status, "")
		if strings.Contains(err.Error(), Marker) || client.IsTransient(err) || s.requests.Load() != 1 {
			t.Errorf("got %v after %d requests", err, s.requests.Load())
		}
	}
}

func TestAnAnswerThatIsNotKindlingsIsNoSuccess(t *testing.T) {
	s := newStranger(t, answering(200, "<html>Sign in</html>"))
	_, err := s.client.Machine(t.Context(), "a")
	if err == nil || !strings.Contains(err.Error(), "check the endpoint") || client.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	elsewhere := newStranger(t, answering(200, "{}"))
	s := newStranger(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	own := &http.Client{}
	c := Must(client.New(client.Config{Endpoint: s.URL, Token: "token", HTTPClient: own}))(t)
	_, err := c.CreateMachine(t.Context(), "a", api.CreateMachineRequest{Config: []byte(Ignition)})
	if err == nil || elsewhere.requests.Load() != 0 {
		t.Errorf("got %v, and %d requests went elsewhere", err, elsewhere.requests.Load())
	}
	if own.CheckRedirect != nil {
		t.Error("the caller's HTTP client was changed")
	}
}

func TestAPassingFaultIsRetriedAndSignedAgain(t *testing.T) {
	w := New(t)
	attempts := 0
	signer := signerFunc(func(r *http.Request, body []byte) error {
		attempts++
		Contains(t, string(body), `"config"`)
		r.Header.Set("Authorization", "Bearer "+w.Folder.AdminToken)
		return nil
	})
	config := client.Config{Endpoint: w.Admin.Endpoint(), Signer: signer}
	req := api.CreateMachineRequest{Config: []byte(Ignition)}

	w.Lose("write", "")
	_, err := Must(client.New(config))(t).CreateMachine(t.Context(), "a", req)
	Refused(t, err, 503, api.ReasonUnavailable)
	if !client.IsTransient(err) || attempts != 1 {
		t.Errorf("with no RetryFor: %d attempts", attempts)
	}

	w.Lose("write", "")
	config.RetryFor = time.Minute
	Must(Must(client.New(config))(t).CreateMachine(t.Context(), "b", req))(t)
	if attempts != 3 {
		t.Errorf("with RetryFor: %d attempts", attempts-1)
	}
}

func TestASignersErrorIsFinal(t *testing.T) {
	s := newStranger(t, answering(200, "{}"))
	expired := errors.New("the session has expired")
	signer := signerFunc(func(*http.Request, []byte) error { return expired })
	_, err := Must(client.New(client.Config{Endpoint: s.URL, Signer: signer, RetryFor: time.Hour}))(t).Keys(t.Context())
	if !errors.Is(err, expired) || s.requests.Load() != 0 {
		t.Errorf("got %v after %d requests", err, s.requests.Load())
	}
}

func TestCancellingEndsTheRetries(t *testing.T) {
	// The first cancels during the request, and the second most likely during the pause after it.
	for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
		ctx, cancel := context.WithCancel(t.Context())
		s := newStranger(t, func(w http.ResponseWriter, _ *http.Request) {
			time.AfterFunc(delay, cancel)
			w.WriteHeader(http.StatusBadGateway)
		})
		if _, err := s.client.Keys(ctx); !errors.Is(err, context.Canceled) || client.IsTransient(err) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

func TestAnErrorHoldsNoSignedURL(t *testing.T) {
	s := newStranger(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := s.client.Download(t.Context(), s.URL+"/bundle?signature="+Marker)
	if !client.IsTransient(err) || strings.Contains(err.Error(), Marker) {
		t.Errorf("got %v", err)
	}
}

func TestACallThatWouldActAgainIsRepeatedOnlyIfItWasNotCarriedOut(t *testing.T) {
	ctx := t.Context()
	for name, call := range map[string]func(*client.Client) error{
		"rotate a key": func(c *client.Client) error { return Err(c.RotateKey(ctx)) },
		"retire a key": func(c *client.Client) error { return Err(c.RetireKey(ctx, "a")) },
		"rotate a fleet": func(c *client.Client) error {
			return Err(c.RotateFleet(ctx, "a", api.RotateFleetRequest{}))
		},
		"delete a fleet": func(c *client.Client) error { return Err(c.DeleteFleet(ctx, "a")) },
		"delete a machine": func(c *client.Client) error {
			return Err(c.DeleteMachine(ctx, "a", api.DeleteMachineRequest{}))
		},
		"replace a machine": func(c *client.Client) error {
			return Err(c.CreateMachine(ctx, "a", api.CreateMachineRequest{Replace: true}))
		},
		"delete a trust":    func(c *client.Client) error { return Err(c.DeleteTrust(ctx, "a")) },
		"release instances": func(c *client.Client) error { return Err(c.ReleaseInstances(ctx, "a")) },
		"open a latch":      func(c *client.Client) error { return Err(c.OpenLatch(ctx, api.OpenLatchRequest{})) },
		"create a token": func(c *client.Client) error {
			return Err(c.CreateToken(ctx, "a", api.CreateTokenRequest{}))
		},
		"revoke a token": func(c *client.Client) error { return Err(c.RevokeToken(ctx, "a")) },
	} {
		var s *stranger
		s = newStranger(t, func(w http.ResponseWriter, _ *http.Request) {
			if s.requests.Load() == 1 {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			w.WriteHeader(http.StatusGatewayTimeout)
		})
		err := call(s.client)
		if s.requests.Load() != 2 || err == nil || !strings.Contains(err.Error(), "may have been made") {
			t.Errorf("%s: %v, after %d requests", name, err, s.requests.Load())
		}
	}
}
