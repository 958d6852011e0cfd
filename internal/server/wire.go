package server

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

const (
	maxBody       = 32 << 10
	maxConfigBody = 6_000_000 // the largest config in base64, with its options
)

// statuses is the one place where a refusal gets its status. Ignition retries only 5xx, and takes
// any 4xx, 429 too, as the end of the boot.
var statuses = map[refusal.Reason]int{
	refusal.InvalidRequest:   http.StatusBadRequest,
	refusal.InvalidConfig:    http.StatusBadRequest,
	refusal.Unauthorized:     http.StatusUnauthorized,
	refusal.Forbidden:        http.StatusForbidden,
	refusal.NotFound:         http.StatusNotFound,
	refusal.MethodNotAllowed: http.StatusMethodNotAllowed,
	refusal.Exists:           http.StatusConflict,
	refusal.WrongState:       http.StatusConflict,
	refusal.InUse:            http.StatusConflict,
	refusal.TooSoon:          http.StatusConflict,
	refusal.Conflict:         http.StatusConflict,
	refusal.Spent:            http.StatusGone,
	refusal.Expired:          http.StatusGone,
	refusal.Revoked:          http.StatusGone,
	refusal.Rotated:          http.StatusGone,
	refusal.Deleted:          http.StatusGone,
	refusal.TooLarge:         http.StatusRequestEntityTooLarge,
}

func (r *request) problem(reason refusal.Reason, err error, requestID string) {
	status, final := statuses[reason]
	if !final {
		status = http.StatusServiceUnavailable
		r.w.Header().Set("Retry-After", "2")
	}
	if status == http.StatusUnauthorized {
		r.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	detail := err.Error()
	// A store's error names accounts and resources, which only an operator may see.
	if refusal.ReasonOf(err) == "" && !r.route.admin {
		detail = "a temporary fault: try again; the log has the cause under this request's ID"
	}
	body, _ := json.Marshal(api.Problem{ // strings and numbers always encode
		Type: api.ProblemPrefix + string(reason), Title: http.StatusText(status), Status: status, Detail: detail, RequestID: requestID,
	})
	r.send(status, api.ProblemContentType, append(body, '\n'))
}

func (r *request) send(status int, contentType string, body []byte) {
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	r.w.Header().Set("X-Content-Type-Options", "nosniff")
	r.w.WriteHeader(status)
	_, _ = r.w.Write(body) // a caller who misses the answer asks again
}

func (r *request) sendJSON(status int, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		r.send(status, "application/json", append(body, '\n'))
	}
	return err
}

// answer sends the result of a service call.
func (r *request) answer(value any, err error) error {
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, value)
}

// withBody makes a handler that is given the request's JSON.
func withBody[Body any](limit int64, handle func(*request, Body) error) func(*request) error {
	return func(r *request) error {
		var body Body
		if err := r.decode(&body, limit); err != nil {
			return err
		}
		return handle(r, body)
	}
}

// decode reads the JSON body. An agent's unknown field is ignored, since the agent may be of a
// later release.
func (r *request) decode(into any, limit int64) error {
	tooLarge := refusal.New(refusal.TooLarge, "the request is larger than the limit of %d bytes", limit)
	if limit == maxConfigBody {
		tooLarge = provisioner.ErrTooLarge
	}
	if r.ContentLength > limit {
		return tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	if int64(len(body)) > limit {
		return tooLarge
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if r.route.admin {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(into); err != nil {
		return explain(err)
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return refusal.New(refusal.InvalidRequest, "the body has more after its JSON object")
	}
	if r.route.admin {
		return checkBlanks(body)
	}
	return nil
}

// explain words a decoding error without quoting a value.
func explain(err error) error {
	if refusal.ReasonOf(err) != "" {
		return err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return refusal.New(refusal.InvalidRequest, "the field %s has the wrong JSON type", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:])
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return refusal.New(refusal.InvalidRequest, "a binary field, such as config, must be in standard base64")
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return errUnknown("field", strings.Trim(name, `"`))
	}
	return refusal.New(refusal.InvalidRequest, "the body must be one JSON object")
}

func (r *request) checkName() error { return machine.CheckName(r.PathValue("name")) }

// Bearer returns the credential in a request's Authorization header.
func Bearer(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}
