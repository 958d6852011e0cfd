// Package lambda runs the service as Lambda functions: register and admin behind API Gateway, purge behind
// EventBridge, and publish behind the table's stream.
package lambda

import (
	"kindling/internal/doctor"
	"kindling/internal/server"
	"kindling/internal/service"
	awsstore "kindling/internal/store/aws"
)

// Register returns the handler of the function that machines call.
func Register(env Env) HTTPHandler {
	config := env.serviceConfig(env.bucket())
	env.addSecrets(&config)
	routes := server.MachineRoutes(service.New(config))
	return newGatewayHandler(config, routes, "")
}

// Admin returns the handler of the function that operators call. The validator is passed in, so that
// the other functions do not link it.
func Admin(env Env, validate, unchecked service.ValidateFunc) HTTPHandler {
	bucket := env.bucket()
	config := env.serviceConfig(bucket)
	ring := env.addSecrets(&config)
	config.Validate = validate
	config.Unchecked = unchecked
	svc := service.New(config)
	host := doctor.Host{
		Bucket: awsstore.Settings{Bucket: bucket}, SecretPrefix: env.secretPrefix(),
		CheckRingIsWritable: ring.CheckWritable,
	}
	routes := server.AdminRoutes(svc, doctor.New(svc, config, host))
	return newGatewayHandler(config, routes, env.Getenv("KINDLING_ENDPOINT"))
}

// Purge returns the handler of the function that EventBridge calls. It can read no key and no secret.
func Purge(env Env) EventHandler {
	svc := service.New(env.serviceConfig(env.bucket()))
	events := purgeEvents{purger: svc.Purger, latches: svc.Latches, bucket: env.require("KINDLING_BUCKET")}
	return events.handle
}
