// Package login mints an API key for a deployed stack with the operator's AWS
// credentials. The key goes straight into the table, so its secret is never in a
// template, an output or a log.
package login

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/store/awsstore"
	"github.com/millrace/millrace/pkg/wire"
)

// The outputs of the stack that holds the API.
const (
	URLOutput    = "Url"
	TableOutput  = "Table"
	BucketOutput = "Bucket"
)

// keyName is what listings and logs call a key that Mint made.
const keyName = "login"

// Mint makes a key with every right, and returns it with the stack's URL.
func Mint(ctx context.Context, stack string) (url, secret string, err error) {
	cfg, err := awsstore.LoadConfig(ctx)
	if err != nil {
		return "", "", err
	}
	outputs, err := readOutputs(ctx, cfg, stack)
	if err != nil {
		return "", "", err
	}
	key, err := createKey(ctx, awsstore.New(cfg, outputs[TableOutput], outputs[BucketOutput]))
	if err != nil {
		return "", "", fmt.Errorf("mint a key in table %s, which your AWS credentials must be able to read and write: %w", outputs[TableOutput], err)
	}
	return outputs[URLOutput], key.Secret, nil
}

func readOutputs(ctx context.Context, cfg aws.Config, stack string) (map[string]string, error) {
	if stack == "" {
		return nil, fmt.Errorf("name the stack whose output is %s; `make deploy` calls it Millrace", URLOutput)
	}
	reply, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &stack})
	if err != nil {
		return nil, fmt.Errorf("read stack %q in %s (check its name, the region and your AWS credentials): %w", stack, cfg.Region, err)
	}
	outputs := map[string]string{}
	for _, described := range reply.Stacks {
		for _, output := range described.Outputs {
			outputs[aws.ToString(output.OutputKey)] = aws.ToString(output.OutputValue)
		}
	}
	for _, name := range []string{URLOutput, TableOutput, BucketOutput} {
		if outputs[name] == "" {
			return nil, fmt.Errorf("stack %q has no %s output: name the Millrace stack that holds the API, once it is deployed", stack, name)
		}
	}
	return outputs, nil
}

func createKey(ctx context.Context, store *awsstore.Store) (wire.Key, error) {
	b, err := broker.Open(ctx, broker.Config{Store: store, Shared: true, Compress: true})
	if err != nil {
		return wire.Key{}, err
	}
	return b.CreateKey(ctx, auth.Operator(keyName), wire.KeyRequest{Name: keyName, Rights: auth.Everything()})
}
