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

func (a *app) keyGroup() *cobra.Command {
	return newGroup("key", "List, rotate and retire the keys that sign tokens",
		a.newAdminCommand("list", "List the signing keys", a.listKeys),
		a.newAdminCommand("rotate", "Add a key for new pointers; every existing pointer goes on working", a.rotateKey),
		a.newAdminCommand("retire ID", "Remove a key, unless a live pointer needs it", a.retireKey),
	)
}

func (a *app) listKeys(ctx context.Context, admin *client.Client, _ []string) error {
	ring, err := admin.Keys(ctx)
	if err != nil {
		return err
	}
	return a.printKeys(ring.Keys)
}

func (a *app) rotateKey(ctx context.Context, admin *client.Client, _ []string) error {
	ring, err := admin.RotateKey(ctx)
	if err != nil {
		return err
	}
	return a.printKeys(ring.Keys)
}

// retireKey tries again while it is too soon. The service refuses to retire a key for up to 71 seconds
// after the rotation that replaced it.
func (a *app) retireKey(ctx context.Context, admin *client.Client, args []string) error {
	announceWait := sync.OnceFunc(func() {
		a.stderrLinef("waiting for creates that may still be using the key")
	})
	var ring api.KeyRing
	err := retry.Every(time.Second, 90*time.Second).While(ctx, isTooSoon, func() (err error) {
		ring, err = admin.RetireKey(ctx, args[0])
		if isTooSoon(err) {
			announceWait()
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.printKeys(ring.Keys)
}

func isTooSoon(err error) bool { return api.ReasonOf(err) == api.ReasonTooSoon }

func (a *app) printKeys(keys []api.SigningKey) error {
	return a.printResult(keys, func() { a.printKeyTable(keys) })
}

func (a *app) printKeyTable(keys []api.SigningKey) {
	rows := [][]string{{"ID", "CREATED", "USE"}}
	for _, key := range keys {
		use := "verifies"
		if key.Current {
			use = "signs and verifies"
		}
		rows = append(rows, []string{key.ID, cmp.Or(formatTime(key.CreatedAt), "with the stack"), use})
	}
	a.printTable(rows)
}
