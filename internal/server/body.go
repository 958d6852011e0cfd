package server

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"kindling/api"
	"kindling/internal/charset"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
)

// bodyLimit is the most bytes that a route reads, and its answer to more.
type bodyLimit struct {
	bytes    int64
	tooLarge error
}

var (
	smallBody = bodyLimit{
		32 << 10, refusal.New(refusal.TooLarge, "the request is larger than the limit of %d bytes", 32<<10),
	}
	// trustBody has room for the most endorsement keys, written with colons.
	trustBody = bodyLimit{
		512 << 10, refusal.New(refusal.TooLarge, "the trust is larger than the limit of 512 KiB: split it in two"),
	}
	recordsBody = bodyLimit{
		4 << 20, refusal.New(refusal.TooLarge, "the records are larger than the limit of 4 MiB: send fewer at a time"),
	}
	// configBody has room for the largest config in base64, with its options.
	configBody = bodyLimit{6_000_000, provisioner.ErrTooLarge}
)

var errNotObject = refusal.New(refusal.InvalidRequest, "the body must be one JSON object")

// withBody makes a handler that is given the request's JSON.
func withBody[Body any](limit bodyLimit, handle func(*request, Body) error) handlerFunc {
	return func(r *request) error {
		data, err := r.readBody(limit)
		if err != nil {
			return err
		}
		var body Body
		// An operator's misspelt or blank field is refused, since it could drop a safeguard. An agent's
		// unknown field is ignored, since the agent may be of a later release.
		if err := decodeJSON(data, &body, r.route.admin); err != nil {
			return err
		}
		return handle(r, body)
	}
}

func (r *request) readBody(limit bodyLimit) ([]byte, error) {
	if r.ContentLength > limit.bytes {
		return nil, limit.tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, limit.bytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	if int64(len(data)) > limit.bytes {
		return nil, limit.tooLarge
	}
	return data, nil
}

func decodeJSON(data []byte, body any, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(body); err != nil {
		return explainJSONError(err)
	}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) { // null decodes into anything
		return errNotObject
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return refusal.New(refusal.InvalidRequest, "the body has more after its JSON object")
	}
	if strict {
		return refuseBlankFields(data, body)
	}
	return nil
}

// refuseBlankFields checks the fields that package api tags `blank:"refused"`. Once it is decoded, a
// blank field looks like one that was left out, so the JSON is read again for the names that it has.
func refuseBlankFields(data []byte, body any) error {
	var given map[string]ignoredValue
	if err := json.Unmarshal(data, &given); err != nil {
		return explainJSONError(err)
	}
	decoded := reflect.ValueOf(body).Elem()
	for _, field := range reflect.VisibleFields(decoded.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Tag.Get("blank") != "refused" || !hasField(given, name) {
			continue
		}
		if err := refusal.IfBlank(name, decoded.FieldByIndex(field.Index).Interface()); err != nil {
			return err
		}
	}
	return nil
}

// ignoredValue takes any JSON value and keeps none of it, which spares a copy of the config.
type ignoredValue struct{}

func (*ignoredValue) UnmarshalJSON([]byte) error { return nil }

// hasField ignores case, as encoding/json does.
func hasField(object map[string]ignoredValue, name string) bool {
	for key := range object {
		if strings.EqualFold(key, name) {
			return true
		}
	}
	return false
}

// explainJSONError words a decoding error without quoting a value.
func explainJSONError(err error) error {
	if errors.Is(err, api.ErrInvalidDuration) {
		return refusal.New(refusal.InvalidRequest, "%v", api.ErrInvalidDuration)
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrongType.Field != "" {
		field := wrongType.Field[strings.LastIndexByte(wrongType.Field, '.')+1:]
		return refusal.New(refusal.InvalidRequest, "the field %s has the wrong JSON type", field)
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return refusal.New(refusal.InvalidRequest, "a binary field, such as config, must be in standard base64")
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return errUnknown("field", strings.Trim(name, `"`))
	}
	return errNotObject
}

// errUnknown refuses a field or a query parameter. It repeats the name only if that looks like one,
// because anything else may be a secret in the wrong place.
func errUnknown(what, name string) error {
	if len(name) <= 20 && charset.Only(name, charset.Letters+"_") {
		what += " `" + name + "`"
	}
	return refusal.New(refusal.InvalidRequest, "the request has a %s that this route does not know: "+
		"check the spelling against openapi.yaml, and that the service is as new as the client", what)
}
