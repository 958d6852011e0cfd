package cli_test

import (
	"testing"
	"time"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestKeys(t *testing.T) {
	t.Parallel()
	w := New(t)
	s := shellFor(w)
	Contains(t, s.run(0, "key list").stdout, "signs and verifies")
	keys := runJSON[[]api.SigningKey](s, "key rotate")
	w.Before("list", "", func() { w.Advance(time.Minute) })
	Contains(t, s.run(0, "key retire", keys[0].ID).stderr, "waiting")
	if left := runJSON[[]api.SigningKey](s, "key list"); len(left) != 1 || left[0].ID != keys[1].ID {
		t.Errorf("left %+v", left)
	}
}
