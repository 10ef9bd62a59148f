package mcpcall

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Failure says why a call was not served. Both fields are our own text: a tool's error may quote its arguments.
type Failure struct{ Code, Reason string }

// The failures. That of a JSON-RPC error has its number as the reason.
var (
	ToolError        = Failure{"tool_error", "the tool returned an error"}
	invalidArguments = Failure{"invalid_arguments", "the arguments did not fit the tool's schema"}
	unknownTool      = Failure{"unknown_tool", "the caller has no such tool"}
	InputRequired    = Failure{"input_required", "the user was asked for something, and the client may call again"}
	noAnswer         = Failure{"no_answer", "the reply had no answer that could be read"}
)

const codeRPCError = "rpc_error"

// IsFailureCode reports whether a record's code came of the server's answer, and not of a refusal of ours.
func IsFailureCode(code string) bool {
	return slices.Contains([]string{
		ToolError.Code, invalidArguments.Code, unknownTool.Code, InputRequired.Code, noAnswer.Code, codeRPCError,
	}, code)
}

// maxAnswerBytes bounds the memory that a reply takes. Only a stream can have a longer answer.
const maxAnswerBytes = 32 << 20

// Answers reads an MCP server's reply as it is written, to learn how each call ended. So records and
// bills are the same for a server in any language.
type Answers struct {
	// IsEventStream must be set before the first Write.
	IsEventStream bool

	// pending is a JSON reply so far, or a stream's unfinished line. data is that of its unfinished event.
	pending, data []byte
	read          []answer
}

type answer struct {
	id      jsontext.Value
	failure Failure
}

// Write takes the next part of the reply's body.
func (a *Answers) Write(part []byte) {
	switch {
	case len(a.pending)+len(a.data) > maxAnswerBytes:
	case a.IsEventStream:
		for line := range bytes.Lines(part) {
			a.addToEvent(line)
		}
	case len(a.pending) > 0 || !a.decode(part): // most replies come whole, and need no copy
		a.pending = append(a.pending, part...)
	}
}

// Any reports whether an answer has been read.
func (a *Answers) Any() bool { return len(a.read) > 0 }

func (a *Answers) addToEvent(piece []byte) {
	if a.pending = append(a.pending, piece...); !bytes.HasSuffix(piece, []byte("\n")) {
		return
	}
	if data, isData := bytes.CutPrefix(a.pending, []byte("data:")); isData {
		a.data = append(a.data, data...)
	} else if len(bytes.TrimSpace(a.pending)) == 0 {
		a.decode(a.data)
		a.data = a.data[:0]
	}
	a.pending = a.pending[:0]
}

func (a *Answers) decode(text []byte) (isJSON bool) {
	if IsBatch(text) {
		batch, isJSON := itemsOf(text)
		for _, one := range batch {
			a.decode(one)
		}
		return isJSON
	}
	var id, failed, result jsontext.Value
	if !pick(text, picked{"id", &id}, picked{"error", &failed}, picked{"result", &result}) {
		return false
	}
	switch {
	case len(a.read) == maxItems:
	case failed.Kind() == jsontext.KindBeginObject:
		a.read = append(a.read, answer{id.Clone(), failureOfError(failed)})
	case result.Kind() == jsontext.KindBeginObject:
		a.read = append(a.read, answer{id.Clone(), failureOfResult(result)})
	}
	return true
}

func failureOfError(failed jsontext.Value) Failure {
	var code, message jsontext.Value
	pick(failed, picked{"code", &code}, picked{"message", &message})
	if strings.HasPrefix(strings.ToLower(textOf(message)), "unknown tool") {
		return unknownTool
	}
	number, _ := strconv.Atoi(string(code)) // anything else is the server's own text, and stays out of the record
	return Failure{codeRPCError, fmt.Sprint("the answer was the JSON-RPC error ", number)}
}

func failureOfResult(result jsontext.Value) Failure {
	var isError, resultType jsontext.Value
	pick(result, picked{"isError", &isError}, picked{"resultType", &resultType})
	hasFailed := isError.Kind() == jsontext.KindTrue
	switch {
	case hasFailed && bytes.Contains(result, []byte(`"text":"validating \"arguments\"`)): // the Go SDK's words
		return invalidArguments
	case hasFailed:
		return ToolError
	case textOf(resultType) == "input_required":
		return InputRequired
	}
	return Failure{}
}

// spelled gives the IDs "\u0061" and "a" one spelling. It works in place.
func spelled(id jsontext.Value) jsontext.Value {
	_ = id.Canonicalize() // one that is missing stays empty
	return id
}

// idsOf returns the ID of each message of a batch, or none if it cannot be read.
func idsOf(batch []byte) (ids []jsontext.Value) {
	messages, _ := itemsOf(batch)
	for _, message := range messages {
		var id jsontext.Value
		pick(message, picked{"id", &id})
		ids = append(ids, spelled(id.Clone()))
	}
	return ids
}

// Failures returns one item for each message of a request, once its reply is over. That of a message
// which was served, or which needs no answer, is the zero value.
func (a *Answers) Failures(body []byte, messages []Message) []Failure {
	if !a.IsEventStream && len(a.pending) > 0 {
		a.decode(a.pending)
	}
	var ids []jsontext.Value
	if IsBatch(body) {
		ids = idsOf(body) // without them, no call has an answer
		for i := range a.read {
			a.read[i].id = spelled(a.read[i].id)
		}
	}
	failures := make([]Failure, len(messages))
	for i, message := range messages {
		isItsAnswer := func(found answer) bool {
			return !IsBatch(body) || (len(ids) == len(messages) && bytes.Equal(found.id, ids[i]))
		}
		if at := slices.IndexFunc(a.read, isItsAnswer); at >= 0 {
			failures[i] = a.read[at].failure
			a.read = slices.Delete(a.read, at, at+1) // two messages may have one ID
		} else if len(message.Targets) > 0 {
			failures[i] = noAnswer
		}
	}
	return failures
}
