// Package taskmessage has the messages that reach a task worker, and the way by which they
// get from Lambda's event to package mcptasks.
package taskmessage

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// A Message has its version and one of Task, Sweep and Ticket. Outside jobs write the last
// kind by hand, so docs/tasks.md shows it.
type Message struct {
	Version int `json:"mcptasks"`
	// Task is the ID of a task whose next step may be due. The task's row decides whether it is.
	Task string `json:"task,omitempty"`
	// Sweep asks for a look at every task that is overdue.
	Sweep bool `json:"sweep,omitempty"`
	// Ticket finishes a task, with Result as the tool's result.
	Ticket string          `json:"ticket,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

const version = 1

// String returns the message as it is sent. Result must be JSON.
func (m Message) String() string {
	m.Version = version
	text, _ := json.Marshal(m)
	return string(text)
}

// Parse refuses a later release's message, which the queue then delivers again.
func Parse(text string) (m Message, err error) {
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return m, fmt.Errorf("a message is not a JSON object with the fields of the manual: %w", err)
	}
	if m.Version != version {
		return m, fmt.Errorf(`a message has "mcptasks": %d, and this function reads only %d`, m.Version, version)
	}
	return m, nil
}

// IsOurs tells these messages from those of any other queue.
func IsOurs(text string) bool { return strings.Contains(text, `"mcptasks"`) }

// Record is the part that we use of a record in Lambda's event from SQS.
type Record struct {
	Body string `json:"body"`
}

// Event returns such an event with one message, for what invokes a worker without SQS.
func Event(message string) []byte {
	event, _ := json.Marshal(map[string][]Record{"Records": {{message}}})
	return event
}

// A Delivery takes a message from mcplambda to the facade. A program may wrap the facade in any
// http.Handler, so it travels in a request's context, where no client can put one.
type Delivery struct {
	Message string
	// Err is the outcome, which whoever takes the message sets.
	Err error
}

type deliveryKey struct{}

// With returns a context that carries a delivery.
func With(ctx context.Context, d *Delivery) context.Context {
	return context.WithValue(ctx, deliveryKey{}, d)
}

// From returns a context's delivery, or nil.
func From(ctx context.Context) *Delivery {
	d, _ := ctx.Value(deliveryKey{}).(*Delivery)
	return d
}
