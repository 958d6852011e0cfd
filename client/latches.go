package client

import (
	"context"
	"iter"

	"kindling/api"
)

// Latches lists every latch, in no particular order. An error ends the listing.
func (c *Client) Latches(ctx context.Context) iter.Seq2[api.Latch, error] {
	return pagedRecords(ctx, c, "latch", c.adminCall("GET", "latches"), func(page api.LatchPage) listed[api.Latch] {
		return listed[api.Latch]{page.Latches, page.Damaged, page.Next}
	})
}

// OpenLatch lets an instance check in as a new machine, and returns the latch as it last was. It fails
// with [api.ReasonInUse] while the machine that the latch holds has a record.
func (c *Client) OpenLatch(ctx context.Context, req api.OpenLatchRequest) (api.Latch, error) {
	return callJSON[api.Latch](ctx, c, c.adminCall("POST", "latches/open").withBody(req).once(req.MachineID == ""))
}
