package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace/millrace/pkg/wire"
)

func notAnObject(text []byte) error {
	remedy := "send one, in UTF-8"
	switch {
	case bytes.HasPrefix(text, []byte("MR")):
		remedy = "send a binary batch to put, get or poll, with Content-Type: " + wire.BatchMediaType
	case bytes.HasPrefix(text, []byte("\x1f\x8b")):
		remedy = "send a compressed one with Content-Encoding: gzip"
	}
	return wire.Errorf(wire.CodeInvalidRequest, "the request is not a JSON object, as it begins with %q: %s", text[:1], remedy)
}

// jsonProblem restates a decoding error in the API's terms. Skipped is how many
// bytes came before the JSON.
func jsonProblem(err error, skipped int64) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return wire.Errorf(wire.CodeInvalidRequest, "the JSON is malformed at byte %d, in %s: %s",
			skipped+syntax.ByteOffset, fieldPath(syntax.JSONPointer), syntaxCause(syntax.Err))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return wire.Errorf(wire.CodeInvalidRequest, "the JSON is malformed: %s", syntaxCause(err))
	}
	place := fieldPath(semantic.JSONPointer)
	if problem, ok := errors.AsType[*wire.Error](err); ok {
		return wire.Errorf(problem.Code, "%s: %s", place, problem.Detail)
	}
	return wire.Errorf(wire.CodeInvalidRequest, "%s %s", place, semanticCause(semantic))
}

// syntaxCause has only the library's wording to tell some causes by.
func syntaxCause(err error) string {
	switch cause := err.Error(); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "it ends too early: send all of it"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return "this field is a duplicate: send it once"
	case strings.Contains(cause, "UTF-8"):
		return "it holds invalid UTF-8: send a body that is not text as bodyBase64"
	case strings.Contains(cause, "surrogate"):
		return "it holds half a surrogate pair, which has no UTF-8 form: send a body that is not text as bodyBase64"
	default:
		return cause
	}
}

func semanticCause(err *json.SemanticError) string {
	wanted, wantedKind := describeType(err.GoType)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		if known := fieldNames(err.GoType); len(known) > 0 {
			return "is an unknown field: use " + strings.Join(known, ", ")
		}
		return "is an unknown field: this call takes no body"
	case errors.Is(err, strconv.ErrRange):
		return "is out of range: use a smaller number"
	case err.JSONKind == jsontext.KindInvalid || err.JSONKind == wantedKind:
		return "must be " + wanted
	default:
		return fmt.Sprintf("must be %s, not %s", wanted, kindName(err.JSONKind))
	}
}

const timeExample = `an RFC 3339 time, such as "2030-01-31T09:00:00Z"`

func describeType(goType reflect.Type) (string, jsontext.Kind) {
	switch goType {
	case nil:
		return "as /openapi.json describes it", jsontext.KindInvalid
	case reflect.TypeFor[time.Time]():
		return timeExample, jsontext.KindString
	case reflect.TypeFor[wire.Address]():
		return `an address, such as "queues/orders"`, jsontext.KindString
	case reflect.TypeFor[map[int]int64]():
		return `"earliest", "latest", an RFC 3339 time or offsets such as {"0":42}`, jsontext.KindBeginObject
	}
	switch goType.Kind() {
	case reflect.Bool:
		return "true or false", jsontext.KindTrue
	case reflect.Int, reflect.Int64:
		return "a whole number", jsontext.KindNumber
	case reflect.Uint64:
		return "a string of digits", jsontext.KindString
	case reflect.Float64:
		return "a number", jsontext.KindNumber
	case reflect.String:
		return "a string", jsontext.KindString
	case reflect.Slice:
		return "an array", jsontext.KindBeginArray
	default:
		return "an object", jsontext.KindBeginObject
	}
}

func kindName(kind jsontext.Kind) string {
	switch kind {
	case jsontext.KindBeginObject:
		return "an object"
	case jsontext.KindBeginArray:
		return "an array"
	case jsontext.KindString, jsontext.KindNumber:
		return "a " + kind.String()
	default:
		return kind.String()
	}
}

func fieldNames(object reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(object) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

// fieldPath writes /messages/3/key as messages[3].key.
func fieldPath(pointer jsontext.Pointer) string {
	const longest = 200
	var path strings.Builder
	for token := range pointer.Tokens() {
		_, err := strconv.ParseUint(token, 10, 16)
		switch quoted := fmt.Sprintf("%.100q", token); {
		case path.Len() > longest:
			return path.String() + "..."
		case err == nil:
			path.WriteString("[" + token + "]")
		case token == "" || quoted != `"`+token+`"`:
			path.WriteString("[" + quoted + "]")
		case path.Len() > 0:
			path.WriteString("." + token)
		default:
			path.WriteString(token)
		}
	}
	if path.Len() == 0 {
		return "the request"
	}
	return path.String()
}
