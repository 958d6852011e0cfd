// Package identity decides which instance a check-in comes from.
//
// The check-in secret shows only that the caller has read the bundle, which any reader of the user
// data could do. A proof shows more: that the caller is one particular instance. The service then
// latches that instance, so that it can check in as one machine only.
//
// A Verifier judges a proof by a trust's Rule. Each kind of trust is a file: aws.go, gcp.go and oidc.go are
// presets of the JWT verifier in jwt.go, and tpm.go stands alone. InstanceOfSigner is for a required role,
// whose proof API Gateway has checked. docs/contributing.md has the steps for a new kind.
//
// All proofs share one set of latches. So an EC2 instance has the same ID by both of its routes, and each
// other kind has a prefix of its own:
//
//	i-0123456789abcdef0       aws, and a required role
//	gcp:PROJECT:ID            gcp
//	oidc:ISSUER-HASH:VALUE    oidc
//	tpm:EK-HASH               tpm
package identity
