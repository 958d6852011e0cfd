package server

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"kindling/api"
	"kindling/internal/charset"
	"kindling/internal/refusal"
)

// An operator's request is read strictly. A misspelt name, or a script's unset variable, would
// otherwise drop a safeguard or a filter in silence.

// checkQuery refuses a parameter that the route does not take, or that has no value.
func (r *request) checkQuery() error {
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refusal.New(refusal.InvalidRequest, "the query is malformed: join its parameters with &, and percent-encode their values")
	}
	for name, values := range params {
		switch {
		case strings.HasPrefix(name, "X-Amz-"): // a signature
		case !slices.Contains(r.route.Query, name):
			return errUnknown("query parameter", name)
		case slices.Contains(values, "") && name != "cursor":
			return errBlank(name)
		case len(values) > 1 && name != "state":
			return refusal.New(refusal.InvalidRequest, "%s is given twice: give it once", name)
		}
	}
	return nil
}

// checkBlanks refuses a body in which a field has the value that, once decoded, stands for its absence.
func checkBlanks(body []byte) error {
	var given struct {
		TTL, Window, EventTimeout            blank[api.Duration]
		Limit                                blank[int]
		Cluster, RequireRole, KeyFingerprint blank[string]
	}
	if err := json.Unmarshal(body, &given); err != nil {
		return explain(err)
	}
	for name, isBlank := range map[string]bool{
		"ttl": given.TTL.is, "window": given.Window.is, "eventTimeout": given.EventTimeout.is, "limit": given.Limit.is,
		"cluster": given.Cluster.is, "requireRole": given.RequireRole.is, "keyFingerprint": given.KeyFingerprint.is,
	} {
		if isBlank {
			return errBlank(name)
		}
	}
	return nil
}

// blank notes whether a field was given as null, or as the zero of T.
type blank[T comparable] struct{ is bool }

func (b *blank[T]) UnmarshalJSON(data []byte) error {
	var value, zero T
	err := json.Unmarshal(data, &value)
	b.is = value == zero
	return err
}

func errBlank(name string) error {
	return refusal.New(refusal.InvalidRequest, "%s is empty or zero: give it a value, or leave it out", name)
}

// errUnknown repeats the name only if it looks like one: anything else may be a secret out of place.
func errUnknown(what, name string) error {
	if len(name) <= 20 && charset.Only(name, charset.Letters+"_") {
		what += " `" + name + "`"
	}
	return refusal.New(refusal.InvalidRequest, "the request has a %s that this route does not know: "+
		"check the spelling against openapi.yaml, and that the service is as new as the client", what)
}
