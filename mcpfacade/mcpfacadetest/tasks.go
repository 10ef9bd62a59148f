package mcpfacadetest

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcptasks"
)

// NewTasks is [mcptasks.New] for a test. Steps run within the call that leads to them, and the
// clock jumps over every wait. So a session's CallTool returns a task's own result at once,
// or else its question, which get_task answers. The queue is for [mcptasks.Finish].
func NewTasks(t testing.TB, server *mcp.Server) (*mcptasks.Runner, mcptasks.Queue) {
	t.Helper()
	queue := &instantQueue{t: t}
	runner, err := mcptasks.New(server, mcptasks.Config{
		Store: mcptasks.NewMemoryStore(), Queue: queue, Now: queue.now, Wait: -1, MaxAge: 7 * 24 * time.Hour,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatalf("mcpfacadetest: %v", err)
	}
	queue.runner = runner
	return runner, queue
}

// An instantQueue delivers a message before Send returns.
type instantQueue struct {
	t       testing.TB
	runner  *mcptasks.Runner
	skipped atomic.Int64
}

func (q *instantQueue) now() time.Time { return time.Now().Add(time.Duration(q.skipped.Load())) }

func (q *instantQueue) Send(ctx context.Context, message string, delay time.Duration) error {
	q.skipped.Add(int64(delay))
	if err := q.runner.Work(context.WithoutCancel(ctx), message); err != nil {
		q.t.Errorf("mcpfacadetest: %v", err)
	}
	return nil
}
