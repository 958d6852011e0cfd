//go:build bench

// Bare is the Lambda function against which register's start is measured.
package main

import (
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"kindling/test/bench/baseline"
)

func main() { lambda.Start(baseline.New(os.Getenv, nil).Handle) }
