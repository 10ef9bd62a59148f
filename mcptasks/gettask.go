package mcptasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
	"github.com/mcpfamily/mcpfamily/internal/request/upstream"
)

// This file serves clients without the extension. Their model reads what it writes, and acts on it.

var getTaskTool = &mcp.Tool{
	Name: mcpcall.GetTaskTool,
	Description: "Gets the outcome of a task that another tool has started, or says that it is still working. " +
		"It also passes on the user's answers to a task's questions, and can cancel a task.",
	Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
	InputSchema: json.RawMessage(`{
		"type": "object",
		"required": ["task_id"],
		"properties": {
			"task_id": {"type": "string", "description": "The ID that the other tool gave."},
			"cancel": {"type": "boolean", "description": "Stops the task. Use it only if the user asks."},
			"answers": {
				"type": "object",
				"description": "The user's answers, each under its question's key.",
				"additionalProperties": {
					"type": "object",
					"required": ["action"],
					"properties": {
						"action": {"type": "string", "enum": ["accept", "decline", "cancel"]},
						"content": {"type": "object", "description": "With accept: what the question's schema asks for."}
					}
				}
			}
		}
	}`),
}

type getTaskArguments struct {
	TaskID  string                     `json:"task_id"`
	Cancel  bool                       `json:"cancel"`
	Answers map[string]json.RawMessage `json:"answers"`
}

// getTask gives each error as a result, which a client shows to its model.
func (r *Runner) getTask(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var in getTaskArguments
	var t *task
	var err error
	switch {
	case json.Unmarshal(call.Params.Arguments, &in) != nil || in.TaskID == "":
		err = errors.New("give task_id as text, and any answers as an object")
	case in.Cancel:
		t, err = r.cancel(ctx, in.TaskID)
	case len(in.Answers) > 0:
		if t, err = r.respond(ctx, in.TaskID, in.Answers); err == nil {
			t = r.await(ctx, t)
		}
	default:
		t, err = r.find(ctx, in.TaskID)
	}
	if err != nil {
		return errorResult(err), nil
	}
	return r.explain(t)
}

func errorResult(err error) *mcp.CallToolResult {
	result := new(mcp.CallToolResult)
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
		err = errors.New(wire.Message)
	}
	result.SetError(err)
	return result
}

// await returns the task as it is after Config.Wait, or as soon as waiting is of no more use.
// It never fails: the task has started, so its caller must get the ID.
func (r *Runner) await(ctx context.Context, t *task) *task {
	const timeToAnswer = time.Second
	giveUp := time.Now().Add(upstream.TimeLeft(ctx, r.config.Wait+timeToAnswer) - timeToAnswer)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		isLast := time.Until(giveUp) <= pause
		if !sleep(ctx, min(pause, time.Until(giveUp))) {
			return t
		}
		if latest, err := r.readOnce(ctx, t.id); err == nil {
			t = latest
		}
		startsTooLate := t.Phase == queued && t.Until.Sub(r.now()) > time.Until(giveUp)
		if isLast || t.hasEnded() || t.Phase == asking || startsTooLate {
			return t
		}
	}
}

// progress is the structured content of a result that is not yet the task's own.
type progress struct {
	TaskID        string              `json:"task_id"`
	Status        string              `json:"status"`
	StatusMessage string              `json:"status_message,omitempty"`
	Questions     mcp.InputRequestMap `json:"questions,omitempty"`
	Next          string              `json:"next"`
}

// explain returns a task's own result, or else says what to do next.
func (r *Runner) explain(t *task) (*mcp.CallToolResult, error) {
	if t.Phase == completed {
		stored := new(mcp.CallToolResult)
		err := json.Unmarshal(t.Result, stored)
		// The copy has no result type, which the SDK adds for the clients that know of one.
		return &mcp.CallToolResult{
			Meta: stored.Meta, Content: stored.Content, StructuredContent: stored.StructuredContent, IsError: stored.IsError,
		}, err
	}
	if t.hasEnded() {
		return errorResult(errors.New(t.StatusMessage)), nil
	}
	p := progress{TaskID: t.id, Status: t.status(), StatusMessage: t.StatusMessage}
	p.Next = fmt.Sprintf("The task is still working. Call %s with the task_id %s for its outcome, in %v or later. "+
		"Do not call %s again for it.", mcpcall.GetTaskTool, t.id, max(r.pollInterval(t), 5*time.Second), t.Tool)
	if t.Phase == asking {
		p.Questions = t.Work.openQuestions()
		p.Next = fmt.Sprintf("The task needs the user's answers. Put its questions to the user. Then call %s with the "+
			"task_id %s, and with each answer in answers, under its question's key.", mcpcall.GetTaskTool, t.id)
	}
	data, err := encode(p)
	result := textResult(p.Next + "\n" + string(data))
	result.StructuredContent = data
	return result, err
}
