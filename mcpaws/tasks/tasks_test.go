package tasks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcpaws/tasks"
	"github.com/mcpfamily/mcpfamily/mcptasks/storetest"
)

func TestTheLocalStore(t *testing.T) {
	t.Setenv("MCP_TASK_LOCAL_DIR", t.TempDir())
	config, err := tasks.ConfigFromEnv("")
	if err != nil {
		t.Fatal(err)
	}
	storetest.Run(t, config.Store)
}

func TestConfigFromEnvRefusals(t *testing.T) {
	if _, err := tasks.ConfigFromEnv("A_"); !strings.Contains(fmt.Sprint(err), "A_MCP_TASK_TABLE or A_MCP_TASK_QUEUE is not set") {
		t.Errorf("with no variables the error is %v, want their names", err)
	}
	t.Setenv("MCP_TASK_LOCAL_DIR", t.TempDir())
	t.Setenv("AWS_LAMBDA_INITIALIZATION_TYPE", "on-demand")
	if _, err := tasks.ConfigFromEnv(""); !strings.Contains(fmt.Sprint(err), "real Lambda") {
		t.Errorf("a local folder in Lambda gave %v, want a refusal", err)
	}
}
