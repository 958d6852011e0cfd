// Package api is the JSON of Kindling's HTTP API, as Go types. Package client sends and receives
// them, and docs/openapi.yaml describes the routes.
//
// The package needs only the standard library. It only grows: a later release may add fields, states,
// event types and reasons, so write struct literals with field names, and allow for values that are
// not listed here.
//
// A request field that is tagged `blank:"refused"` may be left out, but the service refuses an empty,
// null or zero value for it. That way a script's unset variable cannot drop a safeguard. These types
// leave out a zero value when they encode, so a Go program gets the default.
package api
