package api

import "time"

// Role says what the holder of a named token may do.
type Role string

// The roles.
const (
	RoleOperator Role = "operator" // every admin route, except to create and revoke named tokens
	RoleViewer   Role = "viewer"   // the admin routes that only read, none of which gives a pointer or a config
)

// NamedToken is the credential of one person or program for `kindling serve`, without the token itself.
type NamedToken struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Identity is what the audit trail, the timelines and the log call its holder.
	Identity  string    `json:"identity"`
	CreatedAt time.Time `json:"createdAt"`
}

// CreateTokenRequest is the body of PUT /v1/admin/tokens/NAME.
type CreateTokenRequest struct {
	Role Role `json:"role"`
}

// CreateTokenResponse is the only answer that holds the token. The service keeps just its hash.
type CreateTokenResponse struct {
	NamedToken
	Token string `json:"token"`
}

// TokenPage is one page of the named tokens.
type TokenPage struct {
	Tokens  []NamedToken `json:"tokens"`
	Next    string       `json:"next,omitempty"`
	Damaged []string     `json:"damaged,omitempty"` // the names of the records that cannot be read
}
