package main

import (
	"path/filepath"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/millrace/millrace/functions"
	"github.com/millrace/millrace/pkg/login"
)

// memoryMiB holds a reply of 6 MiB in each of its forms, beside the broker's caches.
const memoryMiB = 512.0

func addAPI(stack awscdk.Stack, store data, chosen settings, binaries string) {
	api := awsapigatewayv2.NewHttpApi(stack, new("HttpApi"), &awsapigatewayv2.HttpApiProps{
		ApiName: &chosen.stack, CreateDefaultStage: new(false),
	})
	// The default stage is the only one that adds nothing to the path.
	api.AddStage(new("Stage"), &awsapigatewayv2.HttpStageOptions{
		StageName:  new("$default"),
		AutoDeploy: new(true),
		Throttle:   &awsapigatewayv2.ThrottleSettings{RateLimit: &chosen.requestsPerSecond, BurstLimit: &chosen.requestsPerSecond},
	})

	var deliver awslambda.Function
	for _, spec := range functions.All() {
		scope := constructs.NewConstruct(stack, &spec.Name)
		function := addFunction(scope, spec, store, binaries)
		addRoutes(api, spec, function)
		if spec.Every > 0 {
			addSchedule(scope, spec, function)
		}
		if spec.Name == functions.Deliver {
			deliver = function
			allowConsumers(stack, deliver, chosen.consumers)
		}
		if spec.StartsRunners {
			function.AddEnvironment(new(functions.DeliverVariable), deliver.FunctionName(), nil)
			allow(function.Role(), deliver.FunctionArn(), invokeAction)
		}
		if spec.OnStream {
			addStream(function, store)
		}
		if spec.Every > 0 || spec.Name == functions.Deliver {
			// A failed or late run is not worth repeating: the next sweep does its work.
			function.ConfigureAsyncInvoke(&awslambda.EventInvokeConfigOptions{RetryAttempts: new(0.0), MaxEventAge: untilNextSweep()})
		}
	}

	output := func(name string, value *string) {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
	}
	output(login.URLOutput, api.ApiEndpoint())
	output(login.TableOutput, store.table.TableName())
	output(login.BucketOutput, store.bucket.BucketName())
}

// addFunction reserves no concurrency, which a new account's quota would not allow.
func addFunction(scope constructs.Construct, spec functions.Function, store data, binaries string) awslambda.Function {
	logs := awslogs.NewLogGroup(scope, new("Logs"), &awslogs.LogGroupProps{
		Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	role := awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil),
	})
	logs.GrantWrite(role)
	store.grant(role)
	return awslambda.NewFunction(scope, new("Function"), &awslambda.FunctionProps{
		Description:  new("Millrace " + spec.Name),
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      new("bootstrap"),
		Code:         awslambda.Code_FromAsset(new(filepath.Join(binaries, spec.Name)), nil),
		MemorySize:   new(memoryMiB),
		Timeout:      awscdk.Duration_Seconds(new(spec.Timeout.Seconds())),
		Role:         role,
		LogGroup:     logs,
		Environment: &map[string]*string{
			functions.TableVariable:  store.table.TableName(),
			functions.BucketVariable: store.bucket.BucketName(),
		},
	})
}

func addRoutes(api awsapigatewayv2.HttpApi, spec functions.Function, function awslambda.Function) {
	integration := awsapigatewayv2integrations.NewHttpLambdaIntegration(&spec.Name, function,
		&awsapigatewayv2integrations.HttpLambdaIntegrationProps{PayloadFormatVersion: awsapigatewayv2.PayloadFormatVersion_VERSION_2_0()})
	for _, route := range spec.Routes {
		key := awsapigatewayv2.HttpRouteKey_DEFAULT()
		if method, path, ok := strings.Cut(route, " "); ok {
			key = awsapigatewayv2.HttpRouteKey_With(&path, awsapigatewayv2.HttpMethod(method))
		}
		awsapigatewayv2.NewHttpRoute(api, &route, &awsapigatewayv2.HttpRouteProps{HttpApi: api, RouteKey: key, Integration: integration})
	}
}

func addSchedule(scope constructs.Construct, spec functions.Function, function awslambda.Function) {
	awsevents.NewRule(scope, new("Schedule"), &awsevents.RuleProps{
		Schedule: awsevents.Schedule_Rate(awscdk.Duration_Minutes(new(spec.Every.Minutes()))),
		Targets:  &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(function, nil)},
	})
}
