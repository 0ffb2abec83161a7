// Command infra is the CDK app. It builds the functions for Lambda, and declares
// two stacks: one for the data, and one for the functions and the HTTP API.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/millrace/millrace/functions"
)

// settings are what cdk.json, or --context, may choose.
type settings struct {
	// stack names the API's stack; the data's has "Data" after it.
	stack             string
	requestsPerSecond float64
	// consumers are the names or ARNs of the functions that may be targets.
	consumers []string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "infra:", err)
		os.Exit(1)
	}
}

func run() error {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	chosen, err := readSettings(app)
	if err != nil {
		return err
	}
	binaries, err := os.MkdirTemp("", "millrace-functions-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	// The same source gives the same bytes, so a deploy replaces only what changed.
	err = functions.Build(binaries, []string{"GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0"},
		"-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w")
	if err != nil {
		return err
	}
	declare(app, chosen, binaries)
	app.Synth(nil)
	return nil
}

func readSettings(app awscdk.App) (settings, error) {
	stack, _ := app.Node().TryGetContext(new("stack")).(string)
	if stack == "" {
		return settings{}, errors.New("the context has no stack name: run cdk beside cdk.json, or pass --context stack=NAME")
	}
	rate := fmt.Sprint(app.Node().TryGetContext(new("requestsPerSecond")))
	perSecond, err := strconv.Atoi(rate)
	if err != nil || perSecond < 1 {
		return settings{}, fmt.Errorf("requestsPerSecond is %q: give a whole number above zero", rate)
	}
	consumers, err := parseConsumers(app.Node().TryGetContext(new("consumers")))
	return settings{stack: stack, requestsPerSecond: float64(perSecond), consumers: consumers}, err
}

// declare takes each function's code from binaries/NAME.
func declare(app awscdk.App, chosen settings, binaries string) (dataStack, apiStack awscdk.Stack) {
	dataStack = awscdk.NewStack(app, new(chosen.stack+"Data"), &awscdk.StackProps{
		Description: new("Millrace: the table and bucket that hold every message"),
	})
	apiStack = awscdk.NewStack(app, &chosen.stack, &awscdk.StackProps{
		Description: new("Millrace: the functions and the HTTP API"),
	})
	addAPI(apiStack, addData(dataStack), chosen, binaries)
	return dataStack, apiStack
}
