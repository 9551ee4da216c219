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
	// Neither a closed pipe nor a hang-up may kill it between paying for a job and tracking it.
	signal.Ignore(syscall.SIGPIPE)
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	context.AfterFunc(ctx, func() {
		stop()                        // a second signal ends it at once,
		signal.Ignore(syscall.SIGHUP) // but a terminal that closes sends two of these
	})
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Env{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Now: time.Now, After: time.After,
	}))
}
