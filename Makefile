TOOLS := $(CURDIR)/.tools
LINT := $(TOOLS)/bin/golangci-lint
EMULATOR := $(TOOLS)/bin/aws-lambda-rie
MOTO := $(TOOLS)/moto/bin/moto_server
CDK := $(TOOLS)/cdk/node_modules/.bin/cdk

FUZZTIME ?= 30s
STACK ?= Millrace

.DEFAULT_GOAL := help
.PHONY: help build demo test test-tools lint bench soak mutants fuzz deploy

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/millrace
	go build -o bin/millrace ./cmd/millrace

demo: ## Put, get, subscribe and poll on an embedded broker; needs only Go
	@go run ./examples/demo

# MILLRACE_REQUIRE_TOOLS turns a test that would skip for want of a tool into a failure.
test: export MILLRACE_REQUIRE_TOOLS := 1
test: test-tools ## Run every test, those under pkg/ with the race detector
	go test -count=1 -race ./pkg/...
	go test -count=1 $$(go list ./... | grep -v /millrace/pkg/)

test-tools: $(MOTO) $(EMULATOR) ## Install what the tests need into .tools/
	@tools/require.sh cc node

lint: $(LINT) ## Run the linters and check the formatting
	$(LINT) run ./...
	go vet ./...

bench: ## Measure Millrace beside Redis Streams and NATS; takes ARGS
	go run ./integration/bench $(ARGS)

soak: ## Run the fault simulation over many seeds; takes ARGS
	go run ./integration/sim/soak $(ARGS)

mutants: ## Check that the simulation catches each removed safety rule; takes ARGS
	go run ./integration/mutants $(ARGS)

fuzz: ## Run every fuzz target for FUZZTIME each
	@tools/fuzz.sh $(FUZZTIME)

deploy: $(CDK) ## Deploy to the AWS account of your credentials, as STACK; takes ARGS
	@tools/deploy.sh $(CDK) $(STACK) $(ARGS)

$(LINT): tools/go.mod tools/go.sum
	go build -C tools -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@

$(EMULATOR): tools/go.mod tools/go.sum
	go build -C tools -o $@ github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie
	@touch $@

$(MOTO):
	@tools/install-moto.sh $(TOOLS)/moto

$(CDK):
	@tools/require.sh node npm
	npm install --prefix $(TOOLS)/cdk --no-audit --no-fund aws-cdk@2.1149.0
