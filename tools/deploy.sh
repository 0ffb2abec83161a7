#!/bin/sh
# Usage: deploy.sh CDK STACK [CDK-DEPLOY-FLAG...]
# Bootstraps the account, deploys both stacks and prints the API's URL.
set -eu
cdk=$1
stack=$2
shift 2
"$(dirname "$0")/require.sh" go node

if ! "$cdk" bootstrap --no-notices --context "stack=$stack"; then
	echo "The account could not be bootstrapped. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY," >&2
	echo "to credentials that may create IAM roles, and AWS_REGION to the region." >&2
	exit 1
fi

outputs=cdk.out/outputs.json
"$cdk" deploy --all --no-notices --context "stack=$stack" --outputs-file "$outputs" "$@"
url=$(node -p 'require(process.argv[1])[process.argv[2]].Url' "./$outputs" "$stack")

echo
echo "Millrace is at $url"
echo "It refuses every call until a key exists. Mint the first with:"
echo "  go run ./cmd/millrace login --stack $stack"
