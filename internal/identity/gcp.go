package identity

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-jose/go-jose/v4"

	"kindling/internal/charset"
)

const (
	googleHost   = "accounts.google.com"
	maxProjects  = 100
	maxProjectID = 100 // with the domain that an old project's ID begins with
)

// gcpToken is the proof by a Compute Engine instance's identity token.
//
// Google signs a token with any audience for anyone's service account. Only the metadata server adds the
// claims under google.compute_engine, so the project is taken from there, and never from the account's email.
type gcpToken struct{}

func (gcpToken) fields() []string { return []string{"issuer", "jwks", "projects", "claims"} }

func (gcpToken) algorithms() []jose.SignatureAlgorithm { return []jose.SignatureAlgorithm{jose.RS256} }

func (gcpToken) normalize(r Rule) (Rule, error) {
	r.Issuer = cmp.Or(r.Issuer, "https://"+googleHost)
	r.Projects = sortedSet(r.Projects)
	if len(r.Projects) == 0 {
		return Rule{}, invalid("`kind: gcp` needs `projects`, or it would admit every customer of Google")
	}
	if len(r.Projects) > maxProjects {
		return Rule{}, invalid("`projects` has %d projects, and a trust can have at most %d",
			len(r.Projects), maxProjects)
	}
	for _, project := range r.Projects {
		isID := len(project) <= maxProjectID && charset.Only(project, charset.Lower+charset.Digits+"-.:")
		if !isID || charset.Only(project, charset.Digits) {
			return Rule{}, invalid("%s in `projects` is not a project's ID, like my-project-123: "+
				"its name, its number or a wildcard will not do", quote(project))
		}
	}
	return normalizeTokenRule(r)
}

func (gcpToken) instance(r Rule, signed claims) (string, error) {
	engine := signed.object("google").object("compute_engine")
	id, err := strconv.ParseUint(text(engine["instance_id"]), 10, 64)
	if err != nil {
		return "", reject(CheckInstance, "the token names no instance (google.compute_engine.instance_id is %s): "+
			"get it from the instance's metadata server, with format=full", describe(engine["instance_id"]))
	}
	project := text(engine["project_id"])
	if !slices.Contains(r.Projects, project) {
		return "", reject(CheckProject, "the token's project (google.compute_engine.project_id) is %s, which the "+
			"trust does not admit: if the project is yours, add it to the trust", describe(engine["project_id"]))
	}
	return "gcp:" + project + ":" + strconv.FormatUint(id, 10), nil
}
