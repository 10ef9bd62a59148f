package mcpcall_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
)

// plainCode reads a reply slowly, with encoding/json.
func plainCode(reply string) string {
	var message map[string]any
	decoder := json.NewDecoder(strings.NewReader(reply))
	if decoder.UseNumber(); !json.Valid([]byte(reply)) || decoder.Decode(&message) != nil {
		return "no_answer"
	}
	failed, hasFailed := message["error"].(map[string]any)
	result, hasResult := message["result"].(map[string]any)
	text, _ := failed["message"].(string)
	switch {
	case strings.HasPrefix(strings.ToLower(text), "unknown tool"):
		return "unknown_tool"
	case hasFailed:
		return "rpc_error"
	case !hasResult:
		return "no_answer"
	case result["isError"] == true:
		return "tool_error"
	case result["resultType"] == "input_required":
		return "input_required"
	}
	return ""
}

func FuzzAReplyIsReadAsEncodingJSONReadsIt(f *testing.F) {
	for _, reply := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"content":[]}}`,
		` { "result" : { "isError" : true } } `,
		`{"result":{"isError":true,"isError":false}}`,
		`{"result":{"is\u0045rror":true}}`,
		`{"result":{"IsError":true,"structuredContent":{"isError":true}}}`,
		`{"result":{"resultType":"input_\u0072equired"}}`,
		`{"result":{"resultType":7}}`,
		`{"error":null,"result":{}}`,
		`{"error":{"code":-32602,"message":"Unknown tool: a"}}`,
		`{"error":{"code":"a secret"},"result":{}}`,
		`{"result":null}`,
		`{"result":{}`,
		`{"result":{}} {}`,
		`{"result":{},}`,
		`{"method":"notifications/progress"}`,
	} {
		f.Add(reply, uint(0))
		f.Add(reply, uint(12))
	}
	f.Fuzz(func(t *testing.T, reply string, cut uint) {
		at := int(cut % uint(len(reply)+1))
		if mcpcall.IsBatch([]byte(reply)) || strings.Contains(reply, "validating") || json.Valid([]byte(reply[:at])) {
			t.Skip("the facade's tests have these")
		}
		var answers mcpcall.Answers
		answers.Write([]byte(reply[:at]))
		answers.Write([]byte(reply[at:]))
		asked := []mcpcall.Message{{Method: "tools/call", Targets: []mcpcall.Target{{Name: "a"}}}}
		got := answers.Failures([]byte("{}"), asked)[0]
		if want := plainCode(reply); got.Code != want {
			t.Errorf("%s has the code %q, want %q", reply, got.Code, want)
		}
		if strings.Contains(got.Reason, "secret") {
			t.Errorf("the reason %q quotes the reply", got.Reason)
		}
	})
}

func TestABatchsAnswerIsFoundUnderAnotherSpellingOfItsID(t *testing.T) {
	var answers mcpcall.Answers
	answers.Write([]byte(`[{"id":"\u0062","result":{"isError":true}},{"id":"a","result":{}}]`))
	toolCall := mcpcall.Message{Method: "tools/call", Targets: []mcpcall.Target{{Name: "a"}}}

	got := answers.Failures([]byte(`[{"id":"\u0061"},{"id":"b"}]`), []mcpcall.Message{toolCall, toolCall})
	if want := []mcpcall.Failure{{}, mcpcall.ToolError}; !slices.Equal(got, want) {
		t.Errorf("the failures are %v, want %v", got, want)
	}
}
