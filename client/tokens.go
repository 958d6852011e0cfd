package client

import (
	"context"
	"iter"

	"kindling/api"
)

// CreateToken makes a named token of `kindling serve`, for Config.Token. It needs the admin token, and fails
// with [api.ReasonExists] if the name is taken. A stack has no named tokens.
func (c *Client) CreateToken(
	ctx context.Context, name string, req api.CreateTokenRequest,
) (api.CreateTokenResponse, error) {
	return callNamed[api.CreateTokenResponse](ctx, c, name, c.adminCall("PUT", "tokens/"+name).withBody(req).once(true))
}

// Tokens lists every named token, in no particular order. An error ends the listing.
func (c *Client) Tokens(ctx context.Context) iter.Seq2[api.NamedToken, error] {
	return pagedRecords(ctx, c, "token", c.adminCall("GET", "tokens"), func(page api.TokenPage) listed[api.NamedToken] {
		return listed[api.NamedToken]{page.Tokens, page.Damaged, page.Next}
	})
}

// RevokeToken removes a named token, and returns it as it last was. It needs the admin token.
func (c *Client) RevokeToken(ctx context.Context, name string) (api.NamedToken, error) {
	return callNamed[api.NamedToken](ctx, c, name, c.adminCall("DELETE", "tokens/"+name).once(true))
}
