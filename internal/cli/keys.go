package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"kindling/api"
	"kindling/client"
	"kindling/internal/refusal"
)

func (a *app) keyCommand() *cobra.Command {
	return group("key", "List, rotate and retire the keys that sign tokens",
		a.remote("list", "List the signing keys", func(ctx context.Context, admin *client.Admin, _ []string) error {
			return a.showKeys(admin.Keys(ctx))
		}),
		a.remote("rotate", "Add a key for new pointers; every existing pointer goes on working", func(ctx context.Context, admin *client.Admin, _ []string) error {
			return a.showKeys(admin.RotateKey(ctx))
		}),
		a.remote("retire ID", "Remove a key, unless a live pointer needs it", func(ctx context.Context, admin *client.Admin, args []string) error {
			keys, err := admin.RetireKey(ctx, args[0])
			for waited := 0; client.ReasonOf(err) == refusal.TooSoon && waited < 20; waited++ {
				if waited == 0 {
					a.sayf("waiting a few seconds for creates that may still be using the key")
				}
				if err = sleep(ctx, time.Second); err == nil {
					keys, err = admin.RetireKey(ctx, args[0])
				}
			}
			return a.showKeys(keys, err)
		}),
	)
}

func (a *app) showKeys(ring api.Keys, err error) error {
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
