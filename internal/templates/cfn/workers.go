package cfn

import (
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/eval"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/names"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/tree"
)

// readTaskWorkers finds the function that reads each server's task queue. It runs after the routes
// are read, which finds the functions that are told of such a queue.
func (rd *reader) readTaskWorkers(resources []*eval.Resource) {
	readerOf := map[*eval.Resource]*eval.Resource{}
	for _, r := range resources {
		if r.Kind == names.EventSourceType {
			queue := rd.Property(r, "EventSourceArn").RefersTo(names.QueueType)
			readerOf[queue] = rd.functionBehind(rd.Property(r, "FunctionName"))
		}
	}
	for _, r := range resources {
		f := rd.functions[r]
		if f == nil {
			continue
		}
		for _, server := range f.servers {
			told := rd.Evaluate(r.Stack, tree.At(r.Properties, "Environment", "Variables", server.prefix+deployenv.TaskQueue))
			if queue := told.RefersTo(names.QueueType); queue != nil && readerOf[queue] != nil {
				f.TaskWorkers[server.prefix] = rd.function(readerOf[queue]).Function
			}
		}
	}
}

// functionBehind looks through an alias or a version. It returns nil for a function of no template.
func (rd *reader) functionBehind(reference eval.Value) *eval.Resource {
	invoked := reference.RefersTo(names.FunctionType, names.AliasType, names.VersionType)
	if invoked == nil || invoked.Kind == names.FunctionType {
		return invoked
	}
	return rd.Property(invoked, "FunctionName").RefersTo(names.FunctionType)
}
