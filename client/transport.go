package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"kindling/api"
	"kindling/internal/retry"
)

const (
	adminPath = "/v1/admin/"
	// maxResponse has room for the largest bundle.
	maxResponse = 16 << 20
)

// call is a request before it is sent.
type call struct {
	method string
	url    string
	query  url.Values
	body   any    // sent as JSON, unless it is nil
	cursor string // of a stint
	// isUnsafeToRepeat marks a call whose repeat would act again, or on something else.
	isUnsafeToRepeat bool

	bearer string
	signer Signer
}

// adminCall makes a call of the path below /v1/admin/, with the operator's credentials.
func (c *Client) adminCall(method, path string) call {
	return call{method: method, url: c.endpoint + adminPath + path, bearer: c.token, signer: c.signer}
}

// response is an answer that is no error, read whole.
type response struct {
	host     string
	status   int
	location string
	next     string // the cursor of the next stint
	body     []byte
}

// callJSON sends a call, and decodes its answer.
func callJSON[Answer any](ctx context.Context, c *Client, call call) (Answer, error) {
	r, err := c.sendWithRetries(ctx, call)
	return decodeAnswer[Answer](r, err)
}

func decodeAnswer[Answer any](r *response, err error) (Answer, error) {
	var answer, none Answer
	if err != nil {
		return none, err
	}
	if err := json.Unmarshal(r.body, &answer); err != nil || r.status >= 300 {
		return none, errNotKindling(r)
	}
	return answer, nil
}

// callNamed is callJSON for a call whose path holds the name of a machine, a fleet, a cluster or a key.
func callNamed[Answer any](ctx context.Context, c *Client, name string, call call) (Answer, error) {
	if err := checkName(name); err != nil {
		var none Answer
		return none, err
	}
	return callJSON[Answer](ctx, c, call)
}

func (c *Client) sendWithRetries(ctx context.Context, call call) (*response, error) {
	var r *response
	isWorthRetry := IsTransient
	if call.isUnsafeToRepeat {
		isWorthRetry = wasNotCarriedOut
	}
	err := retry.Backoff(c.retryFor).While(ctx, isWorthRetry, func() (err error) {
		r, err = c.send(ctx, call)
		return err
	})
	if call.isUnsafeToRepeat && IsTransient(err) && !wasNotCarriedOut(err) {
		return nil, fmt.Errorf("%w; the change may have been made, so look before you repeat it", err)
	}
	return r, err
}

// send makes one attempt. Its errors hold the host and no more of the URL, which may be signed.
func (c *Client) send(ctx context.Context, call call) (*response, error) {
	req, err := call.newRequest(ctx)
	if err != nil {
		return nil, err
	}
	host := req.URL.Host
	resp, err := c.http.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return nil, networkError{fmt.Errorf("cannot reach %s: %w", host, err)}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	if err != nil {
		return nil, networkError{fmt.Errorf("reading the answer of %s: %w", host, err)}
	}
	if len(body) > maxResponse {
		return nil, fmt.Errorf("%s answered with more than %d bytes: check the endpoint", host, maxResponse)
	}
	if resp.StatusCode >= 400 {
		return nil, problemIn(req, resp.StatusCode, body)
	}
	location, next := resp.Header.Get("Location"), resp.Header.Get(api.NextHeader)
	return &response{host: host, status: resp.StatusCode, location: location, next: next, body: body}, nil
}

func (call call) newRequest(ctx context.Context) (*http.Request, error) {
	address := call.url
	if len(call.query) > 0 {
		address += "?" + call.query.Encode()
	}
	var body []byte
	if call.body != nil {
		body, _ = json.Marshal(call.body) // the request types always encode
	}
	req, err := http.NewRequestWithContext(ctx, call.method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the service's address is not a valid URL")
	}
	if call.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if call.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+call.bearer)
	}
	if call.cursor != "" {
		req.Header.Set(api.CursorHeader, call.cursor)
	}
	if call.signer != nil {
		if err := call.signer.Sign(req, body); err != nil {
			return nil, err
		}
	}
	return req, nil
}

func (call call) withBody(body any) call {
	call.body = body
	return call
}

// once marks the call as unsafe to repeat, if it is.
func (call call) once(isUnsafe bool) call {
	call.isUnsafeToRepeat = isUnsafe
	return call
}

// withQuery adds a parameter, unless its value is empty.
func (call call) withQuery(name, value string) call {
	if value == "" {
		return call
	}
	query := url.Values{}
	maps.Copy(query, call.query)
	query.Set(name, value)
	call.query = query
	return call
}

// withTime adds a parameter, unless its time is zero.
func (call call) withTime(name string, t time.Time) call {
	if t.IsZero() {
		return call
	}
	return call.withQuery(name, t.UTC().Format(time.RFC3339Nano))
}
