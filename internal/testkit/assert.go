package testkit

import (
	"errors"
	"strings"
	"testing"

	"kindling/api"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is Check for a call with a result: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Err returns only the error of a call that also has a result.
func Err[T any](_ T, err error) error { return err }

// Refused ends the test unless err is a problem with the status and reason. Its detail must have the words.
func Refused(t testing.TB, err error, status int, reason api.Reason, words ...string) {
	t.Helper()
	answer, ok := errors.AsType[*api.Problem](err)
	if !ok || answer.Status != status || api.ReasonOf(err) != reason {
		t.Fatalf("got %#v, want %d %s", err, status, reason)
	}
	Contains(t, answer.Detail, words...)
}

// Contains fails the test unless text has all the words.
func Contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}
