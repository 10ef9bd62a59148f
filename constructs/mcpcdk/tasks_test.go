package mcpcdk_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
)

func TestTasksSnapshot(t *testing.T) {
	stack := newStack()
	server := addServer(stack, serverProps{
		Handler: newFunction(stack, "Fn", withTimeout(20)), TaskWorker: newFunction(stack, "Worker", withTimeout(900)),
		Family: oneEndpoint, Quotas: true, Broker: &mcpcdk.BrokerOptions{Connections: true},
		Alarms: &mcpcdk.AlarmOptions{Topic: awssns.NewTopic(stack, new("Topic"), nil)},
	})
	server.GrantFinishTasks(newFunction(stack, "Job"))
	mcpcdktest.MatchSnapshot(t, stack)
	wantNoAnnotations(t, stack)
	wantText(t, asJSON(resources(stack, "AWS::SQS::Queue")), `VisibilityTimeout\":5400`, "RedrivePolicy")
	wantText(t, asJSON(resources(stack, alarmType)), "ApproximateNumberOfMessagesVisible")
	for id, function := range resources(stack, "AWS::Lambda::Function") {
		if got, want := strings.Contains(function, `"RecursiveLoop":"Allow"`), strings.HasPrefix(id, "Worker"); got != want {
			t.Errorf("%s may loop: %v, want %v", id, got, want)
		}
	}
	unused := map[string][]string{
		"McpTaskAccess": {"ReceiveMessage", "Query"}, "McpTaskWorkerAccess": {"QuotaTable", "index/connections"}, "Job": {"dynamodb", "Receive"},
	}
	for id, policy := range resources(stack, "AWS::IAM::Policy") {
		for prefix, rights := range unused {
			for _, right := range rights {
				if strings.HasPrefix(id, prefix) && strings.Contains(policy, right) {
					t.Errorf("%s has %s, which it does not use", id, right)
				}
			}
		}
	}
}

func TestAWorkerThatCouldNotRunTasksIsRefused(t *testing.T) {
	terminates := func(p *awslambda.FunctionProps) { p.RecursiveLoop = awslambda.RecursiveLoop_TERMINATE }
	wantRefusal(t, func() {
		stack := newStack()
		addServer(stack, serverProps{TaskWorker: newFunction(stack, "Worker", withTimeout(3))})
	}, "TaskWorker has a timeout of 3s", "from 20s to 15 minutes")
	wantRefusal(t, func() {
		stack := newStack()
		addStreamingServer(stack, streamingProps{TaskWorker: newFunction(stack, "Worker", withTimeout(60), terminates)})
	}, "TaskWorker has RecursiveLoop set to TERMINATE", "16 steps")
	wantRefusal(t, func() {
		stack := newStack()
		fn := newFunction(stack, "Fn", withTimeout(29))
		addServer(stack, serverProps{Handler: fn, TaskWorker: fn.AddAlias(new("live"), nil)})
	}, "which also answers requests")
	wantRefusal(t, func() {
		stack := newStack()
		addServer(stack, serverProps{TaskWorker: newFunction(siblingStack(stack, "Other"), "Worker", withTimeout(60))})
	}, "TaskWorker is in the stack Other", "dependency cycle")
	wantRefusal(t, func() {
		stack := newStack()
		addServer(stack, serverProps{}).GrantFinishTasks(newFunction(stack, "Job"))
	}, "TaskWorker is nil")
}

func TestAWorkerThatDiffersFromItsHandlerGetsAWarning(t *testing.T) {
	stack := newStack()
	handler := newFunction(stack, "Fn", withTimeout(20))
	otherCode := func(p *awslambda.FunctionProps) { p.Code = awslambda.Code_FromInline(new("other")) }
	addServer(stack, serverProps{Handler: handler, TaskWorker: newFunction(stack, "Worker", withTimeout(60), otherCode)})
	handler.AddEnvironment(new("OAUTH_ISSUER"), new("https://login.example.com"), nil)
	wantText(t, annotations(stack), `lacks its variables ["OAUTH_ISSUER"]`, "other code than the handler")

	stack = newStack()
	addServer(stack, serverProps{TaskWorker: importedFunction(stack)})
	wantText(t, annotations(stack), "its RecursiveLoop cannot be set from here")
}
