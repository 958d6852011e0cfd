package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"kindling/api"
	"kindling/internal/naming"
)

// IsTransient reports whether the same call may succeed later: the service could not be reached, or
// it or its gateway answered with a 5xx or a 429. It reports false for nil, and for a call that
// was cancelled.
func IsTransient(err error) bool {
	if errors.Is(err, context.Canceled) {
		return false
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Status >= 500 || problem.Status == http.StatusTooManyRequests
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, unanswered := errors.AsType[networkError](err)
	return unanswered
}

// wasNotCarriedOut is IsTransient for the faults that are sure to have come before the service changed anything.
func wasNotCarriedOut(err error) bool {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		isEarly := problem.Status >= 500 && strings.HasPrefix(problem.Detail, "nothing was changed")
		return isEarly || problem.Status == http.StatusTooManyRequests
	}
	failure, isNetwork := errors.AsType[*net.OpError](err)
	return IsTransient(err) && isNetwork && (failure.Op == "dial" || failure.Op == "proxyconnect")
}

// DamagedError ends a listing that has yielded every record but those that cannot be read.
type DamagedError struct {
	// Records has each one's kind and name, for [Client.Discard].
	Records []api.DiscardRequest
}

func (e *DamagedError) Error() string {
	var names []string
	for _, record := range e.Records {
		names = append(names, record.Kind+" "+record.Name)
	}
	if len(names) == 0 {
		return "a record is damaged"
	}
	return "the record of " + naming.Summarize(names) + " is damaged, and was left out: `kindling doctor` has the fix"
}

// IsUnsupported reports whether the service, or its gateway, does not know the request's route or one of its
// fields. The endpoint is wrong, or the service is older than the client.
func IsUnsupported(err error) bool {
	// Every release says so in the same words, and gives it no reason of its own.
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && strings.HasSuffix(problem.Detail, "as new as the client")
}

// IsNotFound reports whether the record does not exist. [api.ReasonNotFound] alone does not show that, because an
// unknown route has that reason too.
func IsNotFound(err error) bool {
	return api.ReasonOf(err) == api.ReasonNotFound && !IsUnsupported(err)
}

// networkError means that no whole answer arrived.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

// checkName refuses a name as the service would. It cannot be left to the service, because a name such
// as ".." would lead to another route.
func checkName(name string) error {
	if err := naming.Check(name); err != nil {
		return invalidRequest(err.Error())
	}
	return nil
}

// invalidRequest is the problem for a request that is refused before it is sent.
func invalidRequest(detail string) error {
	return &api.Problem{
		Type:   api.ProblemPrefix + string(api.ReasonInvalidRequest),
		Title:  http.StatusText(http.StatusBadRequest),
		Status: http.StatusBadRequest,
		Detail: detail,
	}
}

// problemIn returns the error of an answer whose status is 400 or more. If Kindling did not write
// the answer, the problem has no reason, and none of the answer's text.
func problemIn(req *http.Request, status int, body []byte) *api.Problem {
	var problem api.Problem
	err := json.Unmarshal(body, &problem)
	if err == nil && problem.Reason() != "" {
		problem.Status = status
		return &problem
	}
	detail := fmt.Sprintf("%s answered %d %s", req.URL.Host, status, http.StatusText(status))
	if status == http.StatusForbidden && strings.Contains(req.URL.Path, adminPath) {
		detail += ": sign with AWS credentials that have the stack's operator or viewer policy"
	}
	// A stack's gateway answers for a route that the stack does not have.
	if status == http.StatusNotFound && strings.Contains(req.URL.Path, adminPath) {
		detail += ": check the endpoint, and that the service is as new as the client"
	}
	if status == http.StatusBadRequest && req.URL.Scheme == "http" && bytes.Contains(body, []byte("HTTPS")) {
		detail += ": it speaks TLS, so begin the endpoint with https://"
	}
	return &api.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail}
}

func errNotKindling(r *response) error {
	return fmt.Errorf("%s answered %d, but not as Kindling does: check the endpoint", r.host, r.status)
}
