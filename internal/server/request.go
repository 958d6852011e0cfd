package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"kindling/api"
	"kindling/internal/naming"
	"kindling/internal/refusal"
	"kindling/internal/service"
)

// request is one call of a route.
type request struct {
	*http.Request
	route  Route
	info   RequestInfo
	caller service.Caller
	w      http.ResponseWriter
	status int // as it was sent

	stint  *service.Stint  // if the caller has asked for the work in stints
	change *service.Change // while the request's entry in the audit trail is open

	// refuseWithScript has a final refusal sent as a 200 with a script, for a client that an error would
	// lock out. statusInScript is then the status that any other client would have got.
	refuseWithScript bool
	statusInScript   int
}

// name returns the machine, fleet, trust, cluster, key or token that the path names.
func (r *request) name() string { return r.PathValue("name") }

// run checks what the route requires of every request, and calls its handler.
func (r *request) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if err := r.checkCaller(); err != nil {
		return err
	}
	if r.route.admin {
		if err := r.checkNameAndQuery(); err != nil {
			return err
		}
	}
	return r.route.handle(r)
}

func (r *request) checkCaller() error {
	switch {
	case !r.route.NeedsIdentity:
		return nil
	case r.info.Fault != nil:
		return r.info.Fault
	case r.caller.Identity == "":
		return refusal.New(refusal.Unauthorized, "%s", r.missingIdentityAdvice())
	case r.info.Role != "" && r.info.Role != service.RoleOperator && r.Method != http.MethodGet:
		return refusal.New(refusal.Forbidden,
			"%s is a viewer's, which changes nothing and gets no pointer: use an operator's token", r.caller.Identity)
	default:
		return nil
	}
}

func (r *request) checkNameAndQuery() error {
	if err := r.checkQuery(); err != nil {
		return err
	}
	if r.name() == "" {
		return nil // the route has none
	}
	return naming.Check(r.name())
}

func (r *request) missingIdentityAdvice() string {
	switch {
	case !r.route.admin:
		return "this route needs an AWS signature, which only a stack can verify: " +
			"with `kindling serve`, check in at /v1/checkin"
	case strings.HasPrefix(Bearer(r.Request), service.NamedTokenPrefix):
		return "the named token was not accepted: it was revoked, is damaged, or is another service's; " +
			"ask for a new one"
	case Bearer(r.Request) != "":
		return "the admin token was not accepted: it must be the contents of admin-token in this service's data folder"
	default:
		return "this route needs a proven identity: sign the request for a stack, " +
			"or send the admin token of `kindling serve` as a Bearer token"
	}
}

// Bearer returns the credential in a request's Authorization header.
func Bearer(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

func (r *request) sendStatus(status int) {
	r.finishChange(nil) // so that whoever has the answer finds the entry complete
	r.status = status
	r.w.WriteHeader(status)
}

func (r *request) send(status int, contentType string, body []byte) {
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	r.w.Header().Set("X-Content-Type-Options", "nosniff")
	r.sendStatus(status)
	_, _ = r.w.Write(body) // a caller who misses the answer asks again
}

func (r *request) sendText(text string) {
	r.send(http.StatusOK, "text/plain; charset=utf-8", []byte(text))
}

// maxAnswer is Lambda's limit, beyond which the caller would get a 500 that names no cause.
const maxAnswer = 6_000_000

// sizeInEnvelope is the size of JSON once it is a string in Lambda's answer.
func sizeInEnvelope(body []byte) int {
	return len(body) + bytes.Count(body, []byte(`"`)) + bytes.Count(body, []byte(`\`))
}

func (r *request) sendJSON(status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if sizeInEnvelope(body) > maxAnswer {
		return refusal.New(refusal.TooLarge, "the answer would be larger than the limit of %d bytes: ask for less",
			maxAnswer)
	}
	r.send(status, "application/json", append(body, '\n'))
	return nil
}

func (r *request) sendOK(value any) error {
	if next := r.nextStint(); next != "" {
		r.w.Header().Set(api.NextHeader, next)
		return r.sendJSON(http.StatusAccepted, value)
	}
	return r.sendJSON(http.StatusOK, value)
}
