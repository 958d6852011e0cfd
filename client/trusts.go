package client

import (
	"context"
	"iter"

	"kindling/api"
)

// SetTrust creates a trust or replaces its rule. The new rule counts from the next check-in.
func (c *Client) SetTrust(ctx context.Context, name string, req api.SetTrustRequest) (api.SetTrustResponse, error) {
	return callNamed[api.SetTrustResponse](ctx, c, name, c.adminCall("PUT", "trusts/"+name).withBody(req))
}

// Trust returns one trust, or fails with [api.ReasonNotFound].
func (c *Client) Trust(ctx context.Context, name string) (api.Trust, error) {
	return callNamed[api.Trust](ctx, c, name, c.adminCall("GET", "trusts/"+name))
}

// Trusts lists every trust, in no particular order. An error ends the listing.
func (c *Client) Trusts(ctx context.Context) iter.Seq2[api.Trust, error] {
	return pagedRecords(ctx, c, "trust", c.adminCall("GET", "trusts"), func(page api.TrustPage) listed[api.Trust] {
		return listed[api.Trust]{page.Trusts, page.Damaged, page.Next}
	})
}

// DeleteTrust removes a trust and returns it as it last was. It fails with [api.ReasonInUse] while a
// fleet or a waiting machine needs it.
func (c *Client) DeleteTrust(ctx context.Context, name string) (api.Trust, error) {
	return callNamedInStints(ctx, c, name, c.adminCall("DELETE", "trusts/"+name).once(true), keepLast[api.Trust])
}
