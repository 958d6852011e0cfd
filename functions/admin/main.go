// Admin is the Lambda function that operators call.
package main

import (
	"os"

	runtime "github.com/aws/aws-lambda-go/lambda"

	"kindling/internal/host/lambda"
	"kindling/internal/validate"
)

func main() {
	env := lambda.Env{Getenv: os.Getenv, Out: os.Stdout}
	runtime.Start(lambda.Admin(env, validate.Validate, validate.Unchecked))
}
