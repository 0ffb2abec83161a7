package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/jsii-runtime-go"

	"github.com/millrace/millrace/pkg/store/awsstore"
)

// data is the store. It outlives its stack.
type data struct {
	table  awsdynamodb.Table
	bucket awss3.Bucket
}

// addData must keep its construct ids: another id is another, empty, resource.
func addData(stack awscdk.Stack) data {
	return data{
		table: awsdynamodb.NewTable(stack, new("Table"), &awsdynamodb.TableProps{
			PartitionKey:        &awsdynamodb.Attribute{Name: new(awsstore.PartitionKey), Type: awsdynamodb.AttributeType_STRING},
			SortKey:             &awsdynamodb.Attribute{Name: new(awsstore.SortKey), Type: awsdynamodb.AttributeType_STRING},
			TimeToLiveAttribute: new(awsstore.ExpiresAttribute),
			BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
			Stream:              awsdynamodb.StreamViewType_NEW_IMAGE,
			DeletionProtection:  new(true),
			RemovalPolicy:       awscdk.RemovalPolicy_RETAIN,
			PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{
				PointInTimeRecoveryEnabled: new(true),
			},
		}),
		bucket: awss3.NewBucket(stack, new("Bucket"), &awss3.BucketProps{
			BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(),
			Encryption:        awss3.BucketEncryption_S3_MANAGED,
			EnforceSSL:        new(true),
			RemovalPolicy:     awscdk.RemovalPolicy_RETAIN,
		}),
	}
}

// grant allows the calls of the store's driver. A transaction has no action of
// its own: it needs that of each of its steps.
func (d data) grant(role awsiam.Role) {
	allow(role, d.table.TableArn(), "dynamodb:BatchGetItem", "dynamodb:Query",
		"dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem")
	allow(role, d.bucket.ArnForObjects(new("*")), "s3:GetObject", "s3:PutObject", "s3:DeleteObject")
	// Without it S3 answers a get of a missing object with 403, not 404.
	allow(role, d.bucket.BucketArn(), "s3:ListBucket")
}

func allow(role awsiam.IRole, resource *string, actions ...string) {
	role.AddToPrincipalPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings(actions...), Resources: &[]*string{resource},
	}))
}
