package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/store/awsstore"
)

const invokeAction = "lambda:InvokeFunction"

// consumerForm is a function's name or ARN, perhaps with an alias, and no wildcard.
var consumerForm = regexp.MustCompile(`^(arn:aws[a-z-]*:lambda:[a-z0-9-]+:\d{12}:function:)?[\w-]{1,64}(:[\w$-]{1,128})?$`)

// parseConsumers takes a list, as cdk.json has, or names between commas, as --context gives.
func parseConsumers(value any) (consumers []string, err error) {
	if text, ok := value.(string); ok {
		consumers = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	} else if list, err := json.Marshal(value); err != nil || json.Unmarshal(list, &consumers) != nil {
		return nil, fmt.Errorf("consumers is %v: give a list of function names or ARNs", value)
	}
	for _, consumer := range consumers {
		if !consumerForm.MatchString(consumer) {
			return nil, fmt.Errorf("the consumer %q is not the name or ARN of one function", consumer)
		}
	}
	return consumers, nil
}

// allowConsumers takes a bare name to be in the stack's account and region.
func allowConsumers(stack awscdk.Stack, deliver awslambda.Function, consumers []string) {
	for _, consumer := range consumers {
		arn := &consumer
		if !strings.HasPrefix(consumer, "arn:") {
			arn = stack.FormatArn(&awscdk.ArnComponents{
				Service: new("lambda"), Resource: new("function"), ResourceName: &consumer, ArnFormat: awscdk.ArnFormat_COLON_RESOURCE_NAME,
			})
		}
		allow(deliver.Role(), arn, invokeAction)
	}
}

// addStream gives up on records soon, since the sweep does their work by then,
// and a batch that kept failing would hold up its shard for a day.
func addStream(kick awslambda.Function, store data) {
	allow(kick.Role(), store.table.TableStreamArn(), "dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator")
	allow(kick.Role(), new("*"), "dynamodb:ListStreams") // It takes no resource.
	kick.AddEventSourceMapping(new("Stream"), &awslambda.EventSourceMappingOptions{
		EventSourceArn: store.table.TableStreamArn(),
		// LATEST can miss what is written while the mapping starts.
		StartingPosition: awslambda.StartingPosition_TRIM_HORIZON,
		BatchSize:        new(100.0),
		RetryAttempts:    new(2.0),
		MaxRecordAge:     untilNextSweep(),
		Filters:          &[]*map[string]any{{"pattern": awsstore.StreamFilter(broker.KickCounter)}},
	})
}

func untilNextSweep() awscdk.Duration { return awscdk.Duration_Minutes(new(1.0)) }
