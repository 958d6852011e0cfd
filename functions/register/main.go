// Register is the Lambda function that machines call.
package main

import (
	"os"

	runtime "github.com/aws/aws-lambda-go/lambda"

	"kindling/internal/host/lambda"
)

func main() {
	env := lambda.Env{Getenv: os.Getenv, Out: os.Stdout}
	runtime.Start(lambda.Register(env))
}
