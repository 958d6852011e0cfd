package server

import (
	"net/http"

	"kindling/api"
	"kindling/internal/audit"
	"kindling/internal/refusal"
	"kindling/internal/service"
	"kindling/internal/store"
)

// TokenRoutes returns the routes of the named tokens, which only `kindling serve` has.
func TokenRoutes(svc *service.Service) []Route {
	h := adminHandlers{service: svc}
	return []Route{
		adminRoute("GET", "tokens", withPage(h.listTokens), "cursor", "limit"),
		recorded(svc, audit.TokenCreate,
			adminRoute("PUT", "tokens/{name}", withAdminToken(withBody(smallBody, h.createToken)))),
		recorded(svc, audit.TokenRevoke, adminRoute("DELETE", "tokens/{name}", withAdminToken(h.revokeToken))),
	}
}

// withAdminToken refuses the holder of a named token, who could otherwise outlast its revocation by making another.
func withAdminToken(handle handlerFunc) handlerFunc {
	return func(r *request) error {
		if r.info.Role != "" {
			return refusal.New(refusal.Forbidden,
				"a named token cannot create or revoke tokens: use admin-token from this service's data folder")
		}
		return handle(r)
	}
}

func (h adminHandlers) createToken(r *request, req api.CreateTokenRequest) error {
	created, text, err := h.service.NamedTokens.Create(r.Context(), r.name(), string(req.Role))
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusCreated, api.CreateTokenResponse{NamedToken: namedTokenToAPI(created), Token: text})
}

func (h adminHandlers) listTokens(r *request, q store.Query) error {
	page, err := h.service.NamedTokens.List(r.Context(), q)
	if err != nil {
		return err
	}
	tokens := convertAll(page.Records, namedTokenToAPI)
	return r.sendOK(api.TokenPage{Tokens: tokens, Next: page.Next, Damaged: page.Damaged})
}

func (h adminHandlers) revokeToken(r *request) error {
	revoked, err := h.service.NamedTokens.Revoke(r.Context(), r.name())
	if err != nil {
		return err
	}
	return r.sendOK(namedTokenToAPI(revoked))
}

func namedTokenToAPI(t *service.NamedToken) api.NamedToken {
	return api.NamedToken{Name: t.Name, Role: api.Role(t.Role), Identity: t.Identity(), CreatedAt: t.CreatedAt}
}
