package mcplambda

import (
	"context"
	"errors"
	"net/http"

	"github.com/mcpfamily/mcpfamily/internal/shared/taskmessage"
)

var errNoTasks = errors.New("mcplambda: the event is for a task worker, but nothing took it; " +
	"set mcpfacade.Config.Tasks, and give Start that facade")

// work hands a task worker's messages to the handler. After an error, SQS delivers them again.
//
// Unlike a request, a step is never left behind at the deadline. It would go on when Lambda
// thaws the process, beside the worker that has taken it over. Lambda's timeout ends it for good.
func work(ctx context.Context, handler http.Handler, records []taskmessage.Record) error {
	var failures []error
	for _, record := range records {
		delivery := &taskmessage.Delivery{Message: record.Body, Err: errNoTasks}
		r, err := http.NewRequestWithContext(taskmessage.With(ctx, delivery), http.MethodPost, "/", http.NoBody)
		if err != nil {
			return err
		}
		handler.ServeHTTP(&responseWriter{header: http.Header{}}, r)
		failures = append(failures, delivery.Err)
	}
	return errors.Join(failures...)
}
