// Admin is the Lambda function that operators call.
package main

import (
	"os"

	runtime "github.com/aws/aws-lambda-go/lambda"

	"kindling/internal/host/lambda"
	"kindling/internal/server"
	"kindling/internal/service"
	"kindling/internal/validate"
)

func main() {
	env := lambda.Env{Getenv: os.Getenv, Out: os.Stdout}
	runtime.Start(lambda.Gateway(service.New(env.Admin(validate.Validate)), server.AdminRoutes(), os.Getenv("KINDLING_ENDPOINT")))
}
