package testkit

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"kindling/internal/store/bolt"
	"kindling/internal/token"
)

// Path names a file of the repository.
func Path(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", name)
}

// OpenAPI is docs/openapi.yaml. An answer may hold no field that it does not describe.
var OpenAPI = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile(Path("docs/openapi.yaml"))
	if err != nil {
		return nil, err
	}
	for _, schema := range doc.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return doc, nil
})

var router = sync.OnceValues(func() (routers.Router, error) {
	doc, err := OpenAPI()
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(doc)
})

// checked holds each exchange up against the OpenAPI document, and keeps errors for checkLeaks.
func (w *World) checked(handler func() http.Handler) http.Handler {
	routes := Must(router())(w.T)
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		handler().ServeHTTP(answer, r)
		if answer.Code >= 400 {
			_, _ = w.Write(answer.Body.Bytes())
		}
		route, params, err := routes.FindRoute(r)
		if err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			in := &openapi3filter.RequestValidationInput{
				Request: r, Route: route, PathParams: params,
				Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true},
			}
			err = openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
				RequestValidationInput: in, Options: in.Options, Status: answer.Code, Header: answer.Header(),
				Body: io.NopCloser(bytes.NewReader(answer.Body.Bytes())),
			})
			if answer.Code < 400 {
				err = errors.Join(err, openapi3filter.ValidateRequest(r.Context(), in))
			}
		} else if answer.Code >= 400 || strings.HasPrefix(r.URL.Path, bolt.DownloadPath) {
			err = nil
		}
		if err != nil {
			w.T.Errorf("%s %s does not match openapi.yaml: %v", r.Method, r.URL.Path, err)
		}
		maps.Copy(out.Header(), answer.Header())
		out.WriteHeader(answer.Code)
		_, _ = out.Write(answer.Body.Bytes())
	})
}

// Secret adds to what must never leak.
func (w *World) Secret(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.secrets = append(w.secrets, text)
}

func (w *World) checkLeaks() {
	secrets := append([]string{Marker, token.Prefix, "signature=", w.Folder.AdminToken}, w.secrets...)
	for offset := range 3 {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(Marker[offset:offset+15])))
	}
	database := Must(os.ReadFile(filepath.Join(w.Dir, "kindling.db")))(w.T)
	for place, data := range map[string][]byte{"a log, metric or error": []byte(w.Output()), "the database": database} {
		for _, secret := range secrets {
			if bytes.Contains(data, []byte(secret)) {
				w.T.Errorf("%s holds %q", place, secret)
			}
		}
	}
}
