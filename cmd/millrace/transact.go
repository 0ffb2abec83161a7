package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

const transactionShape = `{"ack":[{"source":"queues/in","receipts":["..."]}],"put":[{"destination":"queues/out","messages":[{"body":"..."}]}]}`

type transactCommand struct {
	File           string `arg:"" optional:"" default:"-" help:"The transaction in JSON, as the HTTP API takes it. The default is standard input."`
	IdempotencyKey string `placeholder:"KEY" help:"Makes the command safe to run again with the same input."`
}

func (c *transactCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	content, err := console.readWhole(ctx, c.File)
	if err != nil {
		return err
	}
	request, err := parseTransaction(content)
	if err != nil {
		return fmt.Errorf("%w: a transaction is UTF-8 JSON, such as %s", err, transactionShape)
	}
	request.IdempotencyKey = c.IdempotencyKey
	reply, err := broker.Transact(ctx, request)
	if err != nil {
		return err
	}
	return printJSON(console, reply)
}

func parseTransaction(content []byte) (request wire.TransactionRequest, err error) {
	text, err := io.ReadAll(withoutMark(bytes.NewReader(content)))
	if err != nil {
		return request, err
	}
	err = json.Unmarshal(text, &request, json.RejectUnknownMembers(true))
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return request, fmt.Errorf("line %d: %w", lineAt(syntax.ByteOffset), syntax.Err)
	}
	if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		cause := meaning.Err
		if meaning.GoType != nil && (cause == nil || errors.Is(cause, strconv.ErrSyntax)) {
			cause = fmt.Errorf("the value must be %s", describeKind(meaning.GoType.Kind()))
		}
		return request, fmt.Errorf("line %d, at %q: %w", lineAt(meaning.ByteOffset), meaning.JSONPointer, cause)
	}
	return request, err
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Int:
		return "a whole number, with no quotes or decimal point"
	case reflect.Float64:
		return "a number, with no quotes"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "an array"
	default:
		return "of another kind"
	}
}
