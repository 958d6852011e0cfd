// Register is the Lambda function that machines call.
package main

import (
	"os"

	runtime "github.com/aws/aws-lambda-go/lambda"

	"kindling/internal/host/lambda"
	"kindling/internal/server"
	"kindling/internal/service"
)

func main() {
	env := lambda.Env{Getenv: os.Getenv, Out: os.Stdout}
	runtime.Start(lambda.Gateway(service.New(env.Signing()), server.RegisterRoutes(), ""))
}
