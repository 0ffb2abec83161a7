// Command millrace runs a broker, and is the command line of any broker.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// A closed pipe must be a failed write, not sudden death: acks may be owed.
	// Ignoring the signal would be passed on to the programs of --exec.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// The first signal asks for a clean end, and a second one kills.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], newConsole(os.Stdin, os.Stdout, os.Stderr)))
}
