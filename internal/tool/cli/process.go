package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Main runs the tool as the whole of a process, and returns its exit status.
func Main() int {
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
	return Run(ctx, os.Args[1:], Env{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Now: time.Now, After: time.After,
	})
}
