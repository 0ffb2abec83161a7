package main

import (
	"context"
	"fmt"
	"reflect"

	"github.com/alecthomas/kong"
)

// The exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// commands is the grammar of the command line.
type commands struct {
	Serve serveCommand `cmd:"" group:"Running a broker" help:"Run a broker."`
}

// run carries out one command line and returns the exit status.
func run(ctx context.Context, args []string, console *console) int {
	var grammar commands
	parser := kong.Must(&grammar,
		kong.Name("millrace"),
		kong.Description("A message broker with queues, topics and subscriptions."),
		kong.Writers(console.out, console.errors),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.KindMapper(reflect.String, kong.MapperFunc(exactString)),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		console.warn("%v (--help shows the usage)", err)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		console.warn("%v", err)
		return exitFailed
	}
	return 0
}

// exactString keeps an argument's bytes. Kong's own mapper passes them through
// JSON, which replaces whatever is not UTF-8.
func exactString(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(fmt.Sprint(token.Value))
	}
	return err
}
