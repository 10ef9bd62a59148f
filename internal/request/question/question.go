// Package question puts a question to a link's user. Its answer may come from our page or from the client's
// own form. Both write it in the link, so the first one counts.
package question

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/mcpfamily/mcpfamily/internal/request/links"
)

// Kind is that of its links.
const Kind = "question"

func init() { links.Builtin[Kind] = pages{} }

// data is that of such a link.
type data struct {
	Schema json.RawMessage   `json:"schema"`
	Answer *mcp.ElicitResult `json:"answer,omitempty"`
	// Draft and Problem are a form that was refused, and why.
	Draft   url.Values `json:"draft,omitempty"`
	Problem string     `json:"problem,omitempty"`
}

// MaxBytes bounds the JSON of a question.
const MaxBytes = 32 << 10

// Spec describes the link for a question. One with no schema asks only for a yes or a no.
func Spec(q *mcp.ElicitParams, lifetime time.Duration) (links.Spec, error) {
	if q == nil || q.Message == "" || q.URL != "" {
		return links.Spec{}, errors.New("a question needs a Message, and may have no URL")
	}
	schema, err := json.Marshal(q.RequestedSchema)
	if string(schema) == "null" {
		schema = []byte(`{"type":"object","properties":{}}`)
	}
	if err == nil {
		_, err = Resolve(json.RawMessage(schema))
	}
	if err != nil {
		return links.Spec{}, fmt.Errorf("the RequestedSchema of a question is not valid: %w", err)
	}
	if size := len(q.Message) + len(schema); size > MaxBytes {
		return links.Spec{}, fmt.Errorf("a question has %d bytes; ask in 32 KB at most", size)
	}
	return links.Spec{
		Kind: Kind, Message: q.Message, Data: data{Schema: schema}, Lifetime: lifetime,
		Name: q.Message + string(schema), EvenWithNoURL: true,
	}, nil
}

// FormOf returns a link's question for the client's own form, or nil if the link is no question.
func FormOf(l *links.Link) *mcp.ElicitParams {
	d, err := links.DataOf[data](l)
	if l.Kind != Kind || err != nil {
		return nil
	}
	return &mcp.ElicitParams{Mode: "form", Message: l.Message, RequestedSchema: d.Schema}
}

// AnswerIn returns the answer of a link that is done.
func AnswerIn(l *links.Link) (*mcp.ElicitResult, error) {
	d, err := links.DataOf[data](l)
	return d.Answer, err
}

// Misfit is the error for an answer that does not fit its question.
type Misfit struct{ error }

// Answer saves an answer, unless the link has one.
func Answer(ctx context.Context, host links.Host, l *links.Link, given *mcp.ElicitResult) error {
	return links.Change(ctx, host, l, func(l *links.Link, d *data) (changed bool, err error) {
		if l.State != links.Open {
			return false, nil
		}
		if d.Answer, err = Check(d.Schema, given); err != nil {
			return false, Misfit{err}
		}
		d.Draft, d.Problem = nil, ""
		l.Finish()
		return true, nil
	})
}

// Check returns an answer without what it should not have, or says why it does not fit a schema.
func Check(schema any, given *mcp.ElicitResult) (*mcp.ElicitResult, error) {
	const maxAnswerBytes = 64 << 10
	if given == nil || !slices.Contains([]string{"accept", "decline", "cancel"}, given.Action) {
		return nil, errors.New(`it must be an object whose "action" is "accept", "decline" or "cancel"`)
	}
	answer := &mcp.ElicitResult{Action: given.Action}
	if given.Action != "accept" {
		return answer, nil
	}
	resolved, err := Resolve(schema)
	if err != nil {
		return nil, err
	}
	if answer.Content = given.Content; answer.Content == nil {
		answer.Content = map[string]any{}
	}
	const noEscapesForHTML = 0 // they would make "<" count as six bytes
	if text, _ := fastjson.Append(nil, answer.Content, noEscapesForHTML); len(text) > maxAnswerBytes {
		return nil, errors.New("it is over 64 KB")
	}
	return answer, resolved.Validate(answer.Content)
}

// Resolve takes any value whose JSON is a schema, or nil.
func Resolve(given any) (*jsonschema.Resolved, error) {
	schema := new(jsonschema.Schema)
	if given != nil {
		text, err := json.Marshal(given)
		if err == nil {
			err = json.Unmarshal(text, schema)
		}
		if err != nil {
			return nil, err
		}
	}
	return schema.Resolve(nil)
}

// TakesForms reports whether a client has declared elicitation by forms. One that names no mode has.
func TakesForms(client *mcp.ClientCapabilities) bool {
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil)
}

// TakesURLs reports whether a client has declared elicitation by URLs.
func TakesURLs(client *mcp.ClientCapabilities) bool {
	return client != nil && client.Elicitation != nil && client.Elicitation.URL != nil
}

// ToOpen returns the elicitation that asks a user to open a link.
func ToOpen(message, url string) *mcp.ElicitParams {
	return &mcp.ElicitParams{Mode: "url", Message: message, URL: url}
}
