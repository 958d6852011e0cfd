package refusal_test

import (
	"testing"
	"time"

	"kindling/internal/refusal"
)

func TestIfBlank(t *testing.T) {
	for _, blank := range []any{"", 0, time.Duration(0), []string{}, []string{"a", ""}, new(""), (*string)(nil)} {
		if err := refusal.IfBlank("option", blank); refusal.ReasonOf(err) != refusal.InvalidRequest {
			t.Errorf("%#v: got %v", blank, err)
		}
	}
	for _, given := range []any{"0", " ", -1, time.Second, []string{"a"}, new("a"), false} {
		if err := refusal.IfBlank("option", given); err != nil {
			t.Errorf("%#v: got %v", given, err)
		}
	}
}
