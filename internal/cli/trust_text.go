package cli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"kindling/api"
)

// This file prints trusts for people to read.

func (a *app) printTrustTable(trusts []api.Trust) {
	rows := [][]string{{"NAME", "KIND", "UPDATED", "ADMITS"}}
	for _, t := range trusts {
		rows = append(rows, []string{t.Name, string(t.Kind), formatTime(&t.UpdatedAt), formatAdmitted(t.TrustRule)})
	}
	a.printTable(rows)
}

// formatAdmitted says in one line which instances a rule admits.
func formatAdmitted(rule api.TrustRule) string {
	var conditions []string
	if len(rule.Roles) > 0 {
		conditions = append(conditions, formatAlternatives("role", rule.Roles))
	}
	if len(rule.Projects) > 0 {
		conditions = append(conditions, formatAlternatives("project", rule.Projects))
	}
	for _, name := range slices.Sorted(maps.Keys(rule.Claims)) {
		conditions = append(conditions, name+"="+strings.Join(rule.Claims[name], " or "))
	}
	if len(rule.EKHashes) > 0 {
		return formatCount(len(rule.EKHashes), "TPM")
	}
	return "instances with " + strings.Join(conditions, ", and ")
}

// formatAlternatives names a few values, and only counts many.
func formatAlternatives(noun string, values []string) string {
	if len(values) > 2 {
		return "one of " + formatCount(len(values), noun)
	}
	return noun + " " + strings.Join(values, " or ")
}

func (a *app) printTrustDetails(t api.Trust) {
	pairs := []string{"Name", t.Name, "Kind", string(t.Kind), "Issuer", t.Issuer, "Keys", formatKeySource(t.TrustRule)}
	addEach := func(label string, values []string) {
		for _, value := range values {
			pairs = append(pairs, label, value)
		}
	}
	addEach("Role", t.Roles)
	addEach("Project", t.Projects)
	for _, name := range slices.Sorted(maps.Keys(t.Claims)) {
		for _, value := range t.Claims[name] {
			pairs = append(pairs, "Claim", name+"="+value)
		}
	}
	pairs = append(pairs, "Instance claim", t.InstanceClaim)
	addEach("Token command", strings.Split(t.TokenCommand, "\n"))
	addEach("EK hash", t.EKHashes)
	pairs = append(pairs, "Updated", formatTime(&t.UpdatedAt)+" by "+t.UpdatedBy)
	a.printLabeledValues(pairs...)
}

// formatKeySource says where the keys that verify a token come from. It returns "" for a rule with no issuer.
func formatKeySource(rule api.TrustRule) string {
	if rule.Issuer == "" {
		return ""
	}
	if rule.JWKS == "" {
		return "loaded from the issuer"
	}
	var set struct{ Keys []struct{ KID string } }
	_ = json.Unmarshal([]byte(rule.JWKS), &set) // The service has checked it.
	words := []string{formatCount(len(set.Keys), "pinned key")}
	for _, key := range set.Keys {
		if key.KID != "" {
			words = append(words, key.KID)
		}
	}
	if len(words) == 1 {
		return words[0]
	}
	return words[0] + ": " + strings.Join(words[1:], ", ")
}
