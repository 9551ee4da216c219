// Command scrapehook submits jobs to a scrapehook stack, shows and repairs what
// it holds, and runs one locally.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/scrapehook/scrapehook/internal/tool/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Env{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Now: time.Now, After: time.After,
	}))
}
