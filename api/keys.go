package api

import "time"

// SigningKey is a key that signs tokens, without its secret.
type SigningKey struct {
	ID        string     `json:"id"`
	CreatedAt *time.Time `json:"createdAt"` // nil for the key that the stack generated
	Current   bool       `json:"current"`   // whether it signs new pointers
}

// KeyRing lists the signing keys, oldest first.
type KeyRing struct {
	Keys []SigningKey `json:"keys"`
}
