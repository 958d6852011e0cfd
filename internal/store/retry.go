package store

import "errors"

// maxAttempts bounds the retries of a write that loses races. Each loss means that another writer
// made progress, so there is no pause between them.
const maxAttempts = 40

var errContended = errors.New("too many writers are changing one record")

// RetryOnConflict runs attempt again for as long as it returns ErrConflict. Each attempt must read
// afresh and decide again, because a write that reported a conflict may have been stored.
func RetryOnConflict(attempt func() error) error {
	for range maxAttempts {
		err := attempt()
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return errContended
}
