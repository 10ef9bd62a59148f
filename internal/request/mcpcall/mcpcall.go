// Package mcpcall reads what an MCP request asks for. It refuses any request that two
// JSON readers could take in different ways, so the facade and the server behind it
// cannot disagree.
package mcpcall

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is the kind of thing that a message names.
type Kind int

// The kinds.
const (
	Tool Kind = iota
	Prompt
	Resource
)

// Kinds has every kind.
var Kinds = []Kind{Tool, Prompt, Resource}

// String returns "tool", "prompt" or "resource".
func (k Kind) String() string { return [...]string{"tool", "prompt", "resource"}[k] }

// Target is a tool or prompt by its name, or a resource by its URI.
type Target struct {
	Kind Kind
	Name string
}

// Message is one JSON-RPC message. Its Method is empty if it is a response.
type Message struct {
	Method  string
	Targets []Target
}

// The methods of MCP's tasks extension, and the tools that stand for them in a client without it.
const (
	GetTask    = "tasks/get"
	UpdateTask = "tasks/update"
	CancelTask = "tasks/cancel"

	GetTaskTool = "get_task"
	// ChangeTaskTool has a long name, since a product's own tools may well include update_task and cancel_task.
	ChangeTaskTool = "answer_or_cancel_task"
)

// IsToolAboutTasks reports whether a name is that of one of those tools.
func IsToolAboutTasks(name string) bool { return name == GetTaskTool || name == ChangeTaskTool }

// IsAboutTask reports whether a message asks about a task that has been started.
func (m Message) IsAboutTask() bool {
	if m.Method == "tools/call" {
		return IsToolAboutTasks(m.Targets[0].Name)
	}
	return m.Method == GetTask || m.Method == UpdateTask || m.Method == CancelTask
}

// maxItems bounds a batch, and the other lists and objects that are read item by item.
const maxItems = 100

// Read returns the messages of a POST. Its errors are fixed text, fit for the client.
func Read(header http.Header, body []byte) ([]Message, error) {
	if err := checkEncoding(header); err != nil {
		return nil, err
	}
	r := newReader(body)
	var messages []Message
	readOne := func() error {
		message, err := r.message()
		messages = append(messages, message)
		return err
	}
	var err error
	if IsBatch(body) {
		err = r.list(readOne)
	} else {
		err = readOne()
	}
	if err != nil {
		return nil, err
	}
	if !r.isAtEnd() {
		return nil, errMalformed
	}
	for _, message := range messages {
		if err := checkHeaders(header, message); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// IsBatch reports whether a body starts as a list does.
func IsBatch(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) }

// MayBeBatch reports whether some server could find several messages in a body. One
// that starts with a byte-order mark, or is compressed, does not show what it holds.
func MayBeBatch(body []byte) bool {
	body = bytes.TrimLeft(body, " \t\r\n")
	return len(body) > 0 && body[0] != '{'
}

// HasMoreValuesThan counts objects, lists, names and all other values. It is true in doubt, for a long
// body that is not JSON or is nested too deeply.
func HasMoreValuesThan(body []byte, limit int) bool {
	if len(body) <= limit {
		return false
	}
	// Each value but the first comes after one of these bytes, and counting them is far quicker than reading.
	atMost := 1
	for _, before := range []byte("[{,:") {
		atMost += bytes.Count(body, []byte{before})
	}
	if atMost <= limit {
		return false
	}
	r := newReader(body)
	for count := 0; count <= limit; {
		token, err := r.ReadToken()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if kind := token.Kind(); kind != jsontext.KindEndObject && kind != jsontext.KindEndArray {
			count++
		}
	}
	return true
}

// params has every member by which a method names something. A method may come after
// its params, so all are read before it is known which count.
type params struct {
	name, uri, refName, refURI *string
	subscriptions              []string
}

func (r reader) message() (Message, error) {
	var method *string
	var p params
	err := r.object(
		member{"method", r.textInto(&method)},
		member{"params", func() error { return r.params(&p) }},
	)
	if err != nil || method == nil {
		return Message{}, err
	}
	targets, err := p.targetsOf(*method)
	return Message{*method, targets}, err
}

func (r reader) params(p *params) error {
	subscription := func() error {
		uri, err := r.text()
		if err != nil {
			return errMalformed
		}
		p.subscriptions = append(p.subscriptions, uri)
		return nil
	}
	return r.object(
		member{"name", r.textInto(&p.name)},
		member{"uri", r.textInto(&p.uri)},
		member{"ref", func() error {
			return r.object(member{"name", r.textInto(&p.refName)}, member{"uri", r.textInto(&p.refURI)})
		}},
		member{"notifications", func() error {
			return r.object(member{"resourceSubscriptions", func() error { return r.list(subscription) }})
		}},
	)
}

var errNoName = errors.New("the request does not name its tool, prompt or resource")

func (p *params) targetsOf(method string) (targets []Target, err error) {
	add := func(kind Kind, name *string) {
		if name != nil {
			targets = append(targets, Target{kind, *name})
		}
	}
	switch method {
	case "tools/call":
		add(Tool, p.name)
	case "prompts/get":
		add(Prompt, p.name)
	case "resources/read", "resources/subscribe":
		add(Resource, p.uri)
	case "completion/complete":
		add(Prompt, p.refName)
		add(Resource, p.refURI)
	case "subscriptions/listen":
		for _, uri := range p.subscriptions {
			add(Resource, &uri)
		}
		return targets, nil
	default:
		if method != strings.TrimSpace(method) {
			return nil, errAmbiguous
		}
		return nil, nil
	}
	if len(targets) == 0 {
		return nil, errNoName
	}
	return targets, nil
}
