package cli

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/retry"
)

func (a *app) keyCommand() *cobra.Command {
	return group("key", "List, rotate and retire the keys that sign tokens",
		a.remote("list", "List the signing keys", func(ctx context.Context, admin *client.Client, _ []string) error {
			return a.showKeys(admin.Keys(ctx))
		}),
		a.remote("rotate", "Add a key for new pointers; every existing pointer goes on working", func(ctx context.Context, admin *client.Client, _ []string) error {
			return a.showKeys(admin.RotateKey(ctx))
		}),
		a.remote("retire ID", "Remove a key, unless a live pointer needs it", func(ctx context.Context, admin *client.Client, args []string) error {
			return a.showKeys(a.retireKey(ctx, admin, args[0]))
		}),
	)
}

// retireKey waits out the few seconds after a rotation in which the service refuses to retire the old key.
func (a *app) retireKey(ctx context.Context, admin *client.Client, id string) (ring api.KeyRing, err error) {
	sayWaiting := sync.OnceFunc(func() { a.sayf("waiting a few seconds for creates that may still be using the key") })
	isTooSoon := func(err error) bool { return api.ReasonOf(err) == api.ReasonTooSoon }
	err = retry.Every(time.Second, 20*time.Second).While(ctx, isTooSoon, func() error {
		ring, err = admin.RetireKey(ctx, id)
		if isTooSoon(err) {
			sayWaiting()
		}
		return err
	})
	return ring, err
}

func (a *app) showKeys(ring api.KeyRing, err error) error {
	if err != nil {
		return err
	}
	return a.show(ring.Keys, func() {
		rows := [][]string{{"ID", "CREATED", "USE"}}
		for _, key := range ring.Keys {
			use := "verifies"
			if key.Current {
				use = "signs and verifies"
			}
			rows = append(rows, []string{key.ID, cmp.Or(stamp(key.CreatedAt), "with the stack"), use})
		}
		a.table(rows)
	})
}
