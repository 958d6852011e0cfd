package client

import (
	"context"
	"iter"

	"kindling/api"
)

// Backup lists the pages of a backup. It reads each as the loop needs it. An error ends the listing.
func (c *Client) Backup(ctx context.Context) iter.Seq2[api.BackupPage, error] {
	whole := func(page api.BackupPage) ([]api.BackupPage, string) { return []api.BackupPage{page}, page.Next }
	return paged(ctx, c, c.adminCall("POST", "backup"), whole)
}

// Restore stores records of a backup, each in a form that grants nothing, and leaves alone those that the service
// has. After the last of them, call FinishRestore.
func (c *Client) Restore(ctx context.Context, req api.RestoreRequest) (api.RestoreResponse, error) {
	return callJSON[api.RestoreResponse](ctx, c, c.adminCall("POST", "restore").withBody(req))
}

// FinishRestore repeats what the audit trail shows to have been closed since the backup. A service that had lost its
// records then goes on, and deletes the configs that no record wants.
func (c *Client) FinishRestore(ctx context.Context, req api.FinishRestoreRequest) (api.FinishRestoreResponse, error) {
	add := func(total, part api.FinishRestoreResponse) api.FinishRestoreResponse {
		total.Revoked += part.Revoked
		total.Latched += part.Latched
		total.TrustsDeleted += part.TrustsDeleted
		total.DamagedEntries += part.DamagedEntries
		return total
	}
	return callInStints(ctx, c, c.adminCall("POST", "restore/finish").withBody(req), add)
}
