// Package function delivers messages by invoking an AWS Lambda function. Which
// functions it may invoke is up to IAM.
package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"
	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/wire"
)

const defaultTimeout = 30 * time.Second

// New uses the default AWS configuration. It needs no region or credentials
// until the first delivery.
func New(ctx context.Context) (delivery.Handler, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	// A retry by the SDK would run the function again without counting an attempt.
	cfg.Retryer, cfg.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0
	return handler{client: lambda.NewFromConfig(cfg), region: cfg.Region}, nil
}

type handler struct {
	client *lambda.Client
	region string
}

// Deliver implements delivery.Handler.
func (h handler) Deliver(ctx context.Context, target wire.Target, batch wire.Delivery) (wire.DeliveryReply, error) {
	event, err := json.Marshal(batch)
	if err != nil {
		return wire.DeliveryReply{}, fmt.Errorf("the messages cannot be written as JSON: %w", err)
	}
	result, err := h.invoke(ctx, target, event)
	if err != nil {
		return wire.DeliveryReply{}, err
	}
	if result.FunctionError != nil {
		return wire.DeliveryReply{}, fmt.Errorf("the function failed with %s: see its log", errorType(result.Payload))
	}
	reply, err := outbound.ReadReply(result.Payload, false, batch.Messages)
	if err != nil {
		return wire.DeliveryReply{}, fmt.Errorf("the function returned, but %w", err)
	}
	return reply, nil
}

func (h handler) invoke(ctx context.Context, target wire.Target, event []byte) (*lambda.InvokeOutput, error) {
	region := h.region
	if named, err := arn.Parse(target.Lambda); err == nil {
		region = named.Region
	}
	if region == "" {
		return nil, fmt.Errorf("%w: the broker has no AWS region: set AWS_REGION, or name the function by its ARN", delivery.ErrDown)
	}

	timeout := cmp.Or(target.Timeout.Duration(), defaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaderField: func(name string, _ []string) {
		// Fetching credentials makes requests too, which lack this header.
		if strings.EqualFold(name, "X-Amz-Invocation-Type") {
			sent.Store(true)
		}
	}})
	input := &lambda.InvokeInput{FunctionName: &target.Lambda, InvocationType: types.InvocationTypeRequestResponse, Payload: event}
	result, err := h.client.Invoke(traced, input, func(options *lambda.Options) { options.Region = region })

	refusal, refused := errors.AsType[smithy.APIError](err)
	switch {
	case err == nil:
		return result, nil
	case !sent.Load():
		return nil, fmt.Errorf("%w: Lambda cannot be reached: check the broker's network and AWS credentials: %w", delivery.ErrDown, err)
	case refused:
		return nil, explain(refusal.ErrorCode())
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("the function did not return within %v: raise the target's timeoutSeconds, or lower its max", timeout)
	default:
		return nil, errors.New("the connection to Lambda broke before the function returned")
	}
}

// explain goes by the code alone, as Lambda's text may quote the event. A refusal
// means that the function did not run, and is seldom the messages' fault.
func explain(code string) error {
	switch code {
	case "RequestTooLargeException", "RequestEntityTooLargeException", "SerializedRequestEntityTooLargeException",
		"InvalidRequestContentException", "RecursiveInvocationException":
		return fmt.Errorf("the event was refused by Lambda with %s", code)
	case "AccessDeniedException":
		return fmt.Errorf("%w: the broker may not invoke the function: add it to the deployment's consumers, "+
			"or grant lambda:InvokeFunction to the broker's credentials", delivery.ErrDown)
	case "ResourceNotFoundException":
		return fmt.Errorf("%w: there is no such function: check its name and region", delivery.ErrDown)
	default:
		return fmt.Errorf("%w: Lambda answered %.100q", delivery.ErrDown, code)
	}
}

var typeName = regexp.MustCompile(`^[\w.:$*]{1,100}$`)

// errorType leaves out the error's message, which may quote a body.
func errorType(payload []byte) string {
	var failure struct {
		Type string `json:"errorType"`
	}
	if json.Unmarshal(payload, &failure) != nil || !typeName.MatchString(failure.Type) {
		return "an error"
	}
	return failure.Type
}
