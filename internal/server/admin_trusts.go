package server

import (
	"kindling/api"
	"kindling/internal/identity"
	"kindling/internal/service"
	"kindling/internal/store"
)

func (h adminHandlers) setTrust(r *request, req api.SetTrustRequest) error {
	set, err := h.service.Trusts.Set(r.Context(), r.caller, r.name(), ruleFromAPI(req.TrustRule))
	if err != nil {
		return err
	}
	return r.sendJSON(putStatus(set.IsNew), api.SetTrustResponse{Trust: trustToAPI(set.Trust), Warnings: set.Warnings})
}

func (h adminHandlers) listTrusts(r *request, q store.Query) error {
	page, err := h.service.Trusts.List(r.Context(), q)
	if err != nil {
		return err
	}
	trusts := convertAll(page.Records, trustToAPI)
	return r.sendOK(api.TrustPage{Trusts: trusts, Next: page.Next, Damaged: page.Damaged})
}

func (h adminHandlers) getTrust(r *request) error {
	trust, err := h.service.Trusts.Get(r.Context(), r.name())
	if err != nil {
		return err
	}
	return r.sendOK(trustToAPI(trust))
}

func (h adminHandlers) deleteTrust(r *request) error {
	trust, err := h.service.Trusts.Delete(r.Context(), r.name())
	if err != nil {
		return err
	}
	return r.sendOK(trustToAPI(trust))
}

func ruleFromAPI(r api.TrustRule) identity.Rule {
	return identity.Rule{
		Kind:          identity.Kind(r.Kind),
		Issuer:        r.Issuer,
		JWKS:          r.JWKS,
		Roles:         r.Roles,
		Projects:      r.Projects,
		Claims:        r.Claims,
		InstanceClaim: r.InstanceClaim,
		TokenCommand:  r.TokenCommand,
		EKHashes:      r.EKHashes,
	}
}

func trustToAPI(t *service.Trust) api.Trust {
	rule := api.TrustRule{
		Kind:          api.TrustKind(t.Kind),
		Issuer:        t.Issuer,
		JWKS:          t.JWKS,
		Roles:         t.Roles,
		Projects:      t.Projects,
		Claims:        t.Claims,
		InstanceClaim: t.InstanceClaim,
		TokenCommand:  t.TokenCommand,
		EKHashes:      t.EKHashes,
	}
	return api.Trust{Name: t.Name, TrustRule: rule, UpdatedBy: t.UpdatedBy, UpdatedAt: t.UpdatedAt}
}
