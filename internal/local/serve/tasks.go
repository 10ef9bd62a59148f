package serve

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/shared/taskmessage"
)

// taskDir stands in for the task table, and has the folder that stands in for the queue.
func (s *session) taskDir() string { return filepath.Join(s.stateDir, "tasks") }

func (s *session) queueDir() string { return filepath.Join(s.taskDir(), deployenv.TaskLocalQueue) }

// deliverMessages does for the task worker what SQS and the schedule do, until ctx ends.
// It delivers a message once. If that fails, the sweep goes on with the task.
func (s *session) deliverMessages(ctx context.Context) {
	const lookInterval, sweepInterval = 50 * time.Millisecond, 2 * time.Second
	var working sync.WaitGroup
	defer working.Wait()
	looks, sweeps := time.Tick(lookInterval), time.Tick(sweepInterval)
	for {
		var messages []string
		select {
		case <-ctx.Done():
			return
		case <-looks:
			messages = s.takeDueMessages()
		case <-sweeps:
			if stored, _ := os.ReadDir(s.taskDir()); len(stored) > 1 { // there is more than the queue's folder
				messages = []string{taskmessage.Message{Sweep: true}.String()}
			}
		}
		for _, message := range messages {
			working.Go(func() { s.invokeWorker(ctx, message) })
		}
	}
}

func (s *session) takeDueMessages() (messages []string) {
	names, _ := fs.Glob(os.DirFS(s.queueDir()), "*"+deployenv.TaskLocalSuffix) // the pattern is well formed
	for _, name := range names {
		start, _, _ := strings.Cut(name, "-")
		if due, _ := strconv.ParseInt(start, 10, 64); due > time.Now().UnixMilli() {
			continue
		}
		path := filepath.Join(s.queueDir(), name)
		if message, err := os.ReadFile(path); err == nil && os.Remove(path) == nil {
			messages = append(messages, string(message))
		}
	}
	return messages
}

func (s *session) invokeWorker(ctx context.Context, message string) {
	d := s.enter()
	defer d.inFlight.Done()
	if d.worker == nil {
		return
	}
	if _, err := d.worker.Invoke(ctx, taskmessage.Event(message)); err != nil && ctx.Err() == nil {
		s.Tell("the task worker failed: %v. A step that it had begun runs again once the worker's timeout has passed", err)
	}
}
