package validate

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	v20 "github.com/coreos/ignition/config/v2_0/types"
	v21 "github.com/coreos/ignition/config/v2_1/types"
	v22 "github.com/coreos/ignition/config/v2_2/types"
	v23 "github.com/coreos/ignition/config/v2_3/types"
	v24 "github.com/coreos/ignition/config/v2_4/types"
	report2 "github.com/coreos/ignition/config/validate/report"
	"github.com/coreos/ignition/v2/config/validate"
	vjson "github.com/coreos/vcontext/json"
	vpath "github.com/coreos/vcontext/path"
	vreport "github.com/coreos/vcontext/report"
	walk "github.com/coreos/vcontext/validate"
)

// spec2 holds the validators of specs 2.x, by minor version.
var spec2 = []func([]byte, *report){
	checkSpec2[v20.Config], checkSpec2[v21.Config], checkSpec2[v22.Config], checkSpec2[v23.Config], checkSpec2[v24.Config],
}

// checkSpec2 applies the rules of Ignition 0.35's types. They are driven by the walker of spec 3,
// because Ignition 0.35's own needs an abandoned fork of encoding/json.
func checkSpec2[Config any](data []byte, r *report) {
	var config Config
	if err := json.Unmarshal(data, &config); err != nil {
		line := 0
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			line = lineAt(data, int(wrong.Offset))
		}
		if _, old := any(config).(v20.Config); old {
			if offset, textErr := badText20(data); textErr != nil {
				line, err = lineAt(data, offset), textErr
			}
		}
		r.finding(true, line, "", err.Error())
		return
	}
	found := walk.ValidateCustom(config, "json", spec2Rules)
	if tree, err := vjson.UnmarshalToContext(data); err == nil {
		found.Merge(walk.ValidateCustom(config, "json", func(v reflect.Value, at vpath.ContextPath) vreport.Report {
			if _, text := reflect.New(v.Type()).Interface().(json.Unmarshaler); text {
				return vreport.Report{} // a struct that the config writes as a string has no keys
			}
			return validate.ValidateUnusedKeys(v, at, tree)
		}))
		found.Correlate(tree)
	}
	r.findings(found)
}

// badText20 finds a URL or hash that spec 2.0 cannot read. Its types parse those themselves, and
// their errors have no place in the document.
func badText20(data []byte) (offset int, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		word, end := decoder.Token()
		if end != nil {
			return 0, nil //nolint:nilerr // the JSON is valid, so this is its end
		}
		offset = int(decoder.InputOffset())
		switch isKey := bytes.HasPrefix(bytes.TrimSpace(data[offset:]), []byte(":")); {
		case isKey && word == "source":
			err = decoder.Decode(new(v20.Url))
		case isKey && word == "hash":
			err = decoder.Decode(new(*v20.Hash))
		}
		if err != nil {
			return offset, err
		}
	}
}

// spec2Rules calls a value's Validate and ValidateFIELD methods.
func spec2Rules(v reflect.Value, at vpath.ContextPath) (found vreport.Report) {
	if v.Kind() == reflect.Pointer {
		return found
	}
	for i := range v.NumMethod() {
		if !strings.HasPrefix(v.Type().Method(i).Name, "Validate") {
			continue
		}
		rule, ok := v.Method(i).Interface().(func() report2.Report)
		if !ok {
			continue
		}
		for _, e := range rule().Entries {
			if e.Kind == report2.EntryError {
				found.AddOnError(at, errors.New(e.Message))
			} else {
				found.AddOnWarn(at, errors.New(e.Message))
			}
		}
	}
	return found
}
