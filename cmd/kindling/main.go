// Kindling gives a machine its first-boot config and then destroys the copy.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"kindling/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish. After it no signal is caught, so a second one kills.
	context.AfterFunc(ctx, stop)
	env := cli.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Hangups: hangups}
	code := cli.Run(ctx, os.Args[1:], env)
	os.Exit(code)
}

func hangups() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	return signals
}
