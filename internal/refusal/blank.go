package refusal

import "reflect"

// IfBlank refuses an option that the caller gave, if its value is blank: empty, zero, or a list that
// is empty or has an empty entry. A blank value usually comes from a script's unset variable. If it
// were taken as the default, it would drop a safeguard or a filter and nobody would notice.
func IfBlank(option string, value any) error {
	if !isBlank(reflect.ValueOf(value)) {
		return nil
	}
	return New(InvalidRequest, "%s is empty or zero: give it a value, or leave it out", option)
}

func isBlank(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Bool:
		return false // false is a choice
	case reflect.Pointer:
		return value.IsNil() || isBlank(value.Elem())
	case reflect.Slice:
		for _, entry := range value.Seq2() {
			if isBlank(entry) {
				return true
			}
		}
		return value.Len() == 0
	default:
		return value.IsZero()
	}
}
