package main

import (
	"debug/buildinfo"
	"debug/elf"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/pkg/wire"
)

func TestDataIsKeptAndPrivate(t *testing.T) {
	data := synthesized(t, "MillraceData")
	// Other logical ids would replace the table and bucket of every deployment.
	table, bucket := data.Resources["TableCD117FA1"], data.Resources["Bucket83908E77"]
	for _, kept := range []resource{table, bucket} {
		equal(t, []string{kept.DeletionPolicy, kept.UpdateReplacePolicy}, []string{"Retain", "Retain"})
	}
	table.has(t, `{
		"KeySchema": [{"AttributeName": "P", "KeyType": "HASH"}, {"AttributeName": "S", "KeyType": "RANGE"}],
		"AttributeDefinitions": [{"AttributeName": "P", "AttributeType": "S"}, {"AttributeName": "S", "AttributeType": "S"}],
		"TimeToLiveSpecification": {"AttributeName": "T", "Enabled": true},
		"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": true},
		"StreamSpecification": {"StreamViewType": "NEW_IMAGE"},
		"BillingMode": "PAY_PER_REQUEST", "DeletionProtectionEnabled": true}`)
	bucket.has(t, `{"PublicAccessBlockConfiguration":
		{"BlockPublicAcls": true, "BlockPublicPolicy": true, "IgnorePublicAcls": true, "RestrictPublicBuckets": true}}`)
	statements := property[policy](t, data.only(t, "AWS::S3::BucketPolicy"), "PolicyDocument").Statement
	equal(t, len(statements), 1)
	equal(t, statements[0].Effect+" "+canonical(t, statements[0].Condition), `Deny {"Bool":{"aws:SecureTransport":"false"}}`)
}

func TestRoutesLeadToTheirFunctions(t *testing.T) {
	api := synthesized(t, "Millrace")
	const queue, topic, subscription = "/v1/queues/{queue}", "/v1/topics/{topic}", "/v1/topics/{topic}/subscriptions/{name}"
	routes := map[string]string{}
	for _, route := range api.all("AWS::ApiGatewayV2::Route") {
		integration := api.target(t, route, "Target")
		integration.has(t, `{"IntegrationType": "AWS_PROXY", "PayloadFormatVersion": "2.0"}`)
		routes[property[string](t, route, "RouteKey")] = nameOf(t, api.target(t, integration, "IntegrationUri"))
	}
	equal(t, routes, map[string]string{
		"POST " + queue + "/put": "put", "POST " + queue + "/messages": "put",
		"POST " + topic + "/put": "put", "POST " + topic + "/messages": "put",
		"POST " + queue + "/get": "get", "POST " + queue + "/ack": "get",
		"POST " + queue + "/nack": "get", "POST " + queue + "/extend": "get",
		"PUT " + subscription:            "subscribe",
		"POST " + subscription + "/poll": "poll", "POST " + subscription + "/ack": "poll",
		"POST " + subscription + "/nack": "poll", "POST " + subscription + "/extend": "poll",
		"$default": "api",
	})
	api.only(t, "AWS::ApiGatewayV2::Stage").has(t, `{"StageName": "$default", "AutoDeploy": true,
		"DefaultRouteSettings": {"ThrottlingBurstLimit": 1000, "ThrottlingRateLimit": 1000}}`)

	callers := map[string]string{}
	for _, permission := range api.all("AWS::Lambda::Permission") {
		source := api.target(t, permission, "SourceArn").Type
		callers[nameOf(t, api.target(t, permission, "FunctionName"))] = property[string](t, permission, "Principal") + " " + source
	}
	const gateway = "apigateway.amazonaws.com AWS::ApiGatewayV2::Api"
	equal(t, callers, map[string]string{
		"put": gateway, "get": gateway, "subscribe": gateway, "poll": gateway, "api": gateway,
		"sweep": "events.amazonaws.com AWS::Events::Rule",
	})
}

func TestSweepRunsEveryMinute(t *testing.T) {
	api := synthesized(t, "Millrace")
	rule := api.only(t, "AWS::Events::Rule")
	rule.has(t, `{"ScheduleExpression": "rate(1 minute)", "State": "ENABLED"}`)
	equal(t, nameOf(t, api.target(t, rule, "Targets")), "sweep")
}

func TestStreamWakesKickOnlyForMarkedRows(t *testing.T) {
	api := synthesized(t, "Millrace")
	mapping := api.only(t, "AWS::Lambda::EventSourceMapping")
	equal(t, nameOf(t, api.target(t, mapping, "FunctionName")), "kick")
	equal(t, imported(t, mapping.Properties["EventSourceArn"]), streamARN)
	mapping.has(t, `{"StartingPosition": "TRIM_HORIZON", "MaximumRetryAttempts": 2, "MaximumRecordAgeInSeconds": 60,
		"FilterCriteria": {"Filters": [{"Pattern": "{\"dynamodb\":{\"NewImage\":{\"k\":{\"N\":[{\"exists\":true}]}}}}"}]}}`)
}

func TestConsumersAreSingleFunctions(t *testing.T) {
	for _, c := range []struct {
		context any
		want    []string
	}{
		{nil, nil},
		{[]any{}, []string{}},
		{[]any{"billing:live", foreignConsumer}, []string{"billing:live", foreignConsumer}},
		{"a, b", []string{"a", "b"}},
	} {
		got, err := parseConsumers(c.context)
		must(t, err)
		equal(t, got, c.want)
	}
	for _, context := range []any{"*", "arn:aws:lambda:eu-west-1:123456789012:function:*", "arn:aws:s3:::bucket", []any{1.0}, true} {
		if got, err := parseConsumers(context); err == nil {
			t.Errorf("%v was taken as %q", context, got)
		}
	}
}

func TestFunctionsKnowTheirStore(t *testing.T) {
	api := synthesized(t, "Millrace")
	equal(t, len(api.all("AWS::Lambda::Function")), 8)
	for _, function := range api.all("AWS::Lambda::Function") {
		function.has(t, `{"Runtime": "provided.al2023", "Architectures": ["arm64"], "Handler": "bootstrap"}`)
		variables := map[string]string{}
		for name, value := range property[map[string]map[string]value](t, function, "Environment")["Variables"] {
			variables[name] = imported(t, value)
		}
		name, want := nameOf(t, function), map[string]string{"MILLRACE_TABLE": tableName, "MILLRACE_BUCKET": bucketName}
		if name == "kick" || name == "sweep" {
			want["MILLRACE_DELIVER"] = `{"Ref":"` + functionNamed(t, api, "deliver").id + `"}`
		}
		equal(t, variables, want)
		api.target(t, function, "LoggingConfig").has(t, `{"RetentionInDays": 30}`)
		if _, reserved := function.Properties["ReservedConcurrentExecutions"]; reserved {
			t.Errorf("%s reserves concurrency", nameOf(t, function))
		}
		timeout := property[wire.Seconds](t, function, "Timeout")
		if !slices.Contains([]string{"kick", "deliver", "sweep"}, name) && (timeout < wire.MaxWait+5 || timeout >= 30) {
			t.Errorf("%s has %v s, which must outlast a wait and not API Gateway", nameOf(t, function), timeout)
		}
	}
}

const (
	streamARN  = `{"Fn::GetAtt":["TableCD117FA1","StreamArn"]}`
	tableName  = `{"Ref":"TableCD117FA1"}`
	bucketName = `{"Ref":"Bucket83908E77"}`
)

func TestEachFunctionHasARoleWithWhatItNeeds(t *testing.T) {
	api := synthesized(t, "Millrace")
	policies := map[string]policy{}
	for _, attached := range api.all("AWS::IAM::Policy") {
		policies[api.target(t, attached, "Roles").id] = property[policy](t, attached, "PolicyDocument")
	}
	equal(t, []int{len(policies), len(api.all("AWS::IAM::Policy")), len(api.all("AWS::IAM::Role"))}, []int{8, 8, 8})
	for _, function := range api.all("AWS::Lambda::Function") {
		role := api.target(t, function, "Role")
		equal(t, slices.Collect(maps.Keys(role.Properties)), []string{"AssumeRolePolicyDocument"})
		grants := map[string]string{}
		for _, statement := range policies[role.id].Statement {
			equal(t, statement.Effect, "Allow")
			grants[imported(t, statement.Resource)] += canonical(t, statement.Action)
		}
		const bucket = `{"Fn::GetAtt":["Bucket83908E77","Arn"]}`
		want := map[string]string{
			`{"Fn::GetAtt":["TableCD117FA1","Arn"]}`: `["dynamodb:BatchGetItem","dynamodb:Query","dynamodb:PutItem",` +
				`"dynamodb:UpdateItem","dynamodb:DeleteItem","dynamodb:ConditionCheckItem"]`,
			`{"Fn::Join":["",[` + bucket + `,"/*"]]}`: `["s3:GetObject","s3:PutObject","s3:DeleteObject"]`,
			bucket: `"s3:ListBucket"`,
			`{"Fn::GetAtt":["` + api.target(t, function, "LoggingConfig").id + `","Arn"]}`: `["logs:CreateLogStream","logs:PutLogEvents"]`,
		}
		const invoke = `"lambda:InvokeFunction"`
		switch nameOf(t, function) {
		case "deliver":
			want[`"`+foreignConsumer+`"`] = invoke
			want[`{"Fn::Join":["",["arn:",{"Ref":"AWS::Partition"},":lambda:",{"Ref":"AWS::Region"},":",{"Ref":"AWS::AccountId"},":function:billing"]]}`] = invoke
		case "kick":
			want[streamARN] = `["dynamodb:DescribeStream","dynamodb:GetRecords","dynamodb:GetShardIterator"]`
			want[`"*"`] = `"dynamodb:ListStreams"`
			fallthrough
		case "sweep":
			want[`{"Fn::GetAtt":["`+functionNamed(t, api, "deliver").id+`","Arn"]}`] = invoke
		}
		equal(t, grants, want)
	}
}

func TestOutputsAreWhatLoginReads(t *testing.T) {
	api := synthesized(t, "Millrace")
	outputs := map[string]string{}
	for name, output := range api.Outputs {
		outputs[name] = imported(t, output.Value)
	}
	equal(t, outputs, map[string]string{
		"Url":   `{"Fn::GetAtt":["` + api.only(t, "AWS::ApiGatewayV2::Api").id + `","ApiEndpoint"]}`,
		"Table": tableName, "Bucket": bucketName,
	})
}

func TestTheAppBuildsStaticArm64Binaries(t *testing.T) {
	for _, function := range synthesized(t, "Millrace").all("AWS::Lambda::Function") {
		archive := property[struct{ S3Key string }](t, function, "Code").S3Key
		path := filepath.Join(assembly, "asset."+strings.TrimSuffix(archive, ".zip"), "bootstrap")
		binary, err := elf.Open(path)
		must(t, err)
		libraries, err := binary.ImportedLibraries()
		must(t, err)
		must(t, binary.Close())
		if binary.Machine != elf.EM_AARCH64 || len(libraries) > 0 {
			t.Errorf("%s is for %v and needs %v", nameOf(t, function), binary.Machine, libraries)
		}
		info, err := buildinfo.ReadFile(path)
		must(t, err)
		equal(t, filepath.Base(info.Path), nameOf(t, function))
	}
}

func nameOf(t *testing.T, function resource) string {
	t.Helper()
	return strings.TrimPrefix(property[string](t, function, "Description"), "Millrace ")
}

func functionNamed(t *testing.T, api template, name string) resource {
	t.Helper()
	all := api.all("AWS::Lambda::Function")
	return all[slices.IndexFunc(all, func(function resource) bool { return nameOf(t, function) == name })]
}
