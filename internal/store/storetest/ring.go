package storetest

import (
	"fmt"
	"sync/atomic"
	"testing"
)

func racingSwaps(t *testing.T, s Stores) {
	_, version, err := s.Ring.Load(t.Context())
	check(t, err)
	var winner atomic.Value
	wins := race(t, 8, isConflict, func(i int) error {
		ring := fmt.Sprintf(`{"writer":%d}`, i)
		err := s.Ring.Swap(t.Context(), version, []byte(ring))
		if err == nil {
			winner.Store(ring)
		}
		return err
	})
	data, _, err := s.Ring.Load(t.Context())
	if err != nil || wins != 1 || string(data) != winner.Load() {
		t.Errorf("%d swaps won and the ring is %s: %v", wins, data, err)
	}
}
