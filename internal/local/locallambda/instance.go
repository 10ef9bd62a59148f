package locallambda

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// initTimeout is how long Lambda waits for a runtime to ask for an event.
const initTimeout = 10 * time.Second

// An instance is one process, with a Runtime API of its own.
type instance struct {
	function *Function
	server   *http.Server
	process  *exec.Cmd

	next    chan *invocation
	current atomic.Pointer[invocation]
	// initError is what the runtime reported before it gave up starting.
	initError atomic.Pointer[string]
	// started is closed when the process first asks for an event.
	started     chan struct{}
	markStarted func()
	exited      chan struct{}
}

type invocation struct {
	id    string
	event []byte
	// sink gets the reply as it comes. It is nil for one that is wanted whole.
	sink io.Writer
	done chan result
}

type result struct {
	reply []byte
	err   error
	// delivered means that the process got the event, and reusable that it answered.
	delivered, reusable bool
}

func startInstance(function *Function) (*instance, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	i := &instance{function: function, next: make(chan *invocation), exited: make(chan struct{})}
	i.started = make(chan struct{})
	i.markStarted = sync.OnceFunc(func() { close(i.started) })
	i.process = exec.Command(function.Bootstrap)
	i.process.Dir, i.process.Env = function.Dir, function.environment(listener.Addr().String())
	i.process.Stdout, i.process.Stderr = function.Output, function.Output
	// A child that the process left behind must not keep Wait from returning.
	i.process.WaitDelay = 100 * time.Millisecond
	isolate(i.process)
	if err := i.process.Start(); err != nil {
		_ = listener.Close()
		return nil, err
	}
	i.server = &http.Server{Handler: i.runtimeAPI(), ReadHeaderTimeout: initTimeout}
	go func() { _ = i.server.Serve(listener) }() // ends with ErrServerClosed
	go func() {
		_ = i.process.Wait() // ProcessState has the outcome
		kill(i.process)
		_ = i.server.Close()
		close(i.exited)
	}()
	return i, nil
}

// environment lists variables in rising precedence.
func (f *Function) environment(runtimeAPI string) []string {
	variables := []string{"PATH=" + os.Getenv("PATH"), "AWS_REGION=" + region, "AWS_DEFAULT_REGION=" + region}
	variables = append(variables, "TZ=:UTC") // as in Lambda, whatever this machine's time zone is
	// Without credentials, an AWS SDK would look for an instance's metadata service.
	variables = append(variables, "AWS_EC2_METADATA_DISABLED=true")
	for name, value := range f.Environment {
		variables = append(variables, name+"="+value)
	}
	return append(variables,
		"AWS_LAMBDA_RUNTIME_API="+runtimeAPI,
		"AWS_LAMBDA_FUNCTION_NAME="+f.Name,
		"AWS_LAMBDA_FUNCTION_VERSION=$LATEST",
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE="+strconv.Itoa(f.MemoryMB),
		"LAMBDA_TASK_ROOT="+f.Dir,
	)
}

var errNeverAsked = fmt.Errorf("the function did not ask for an event within %v; "+
	"its main must call Start, of an app or of package mcplambda or lambda", initTimeout)

// awaitStart returns once the process asks for its first event.
func (i *instance) awaitStart() error {
	select {
	case <-i.started:
		return nil
	case <-i.exited:
		return i.exitError("before it asked for an event")
	case <-time.After(initTimeout):
		return errNeverAsked
	}
}

func (i *instance) invoke(event []byte, sink io.Writer) result {
	call := &invocation{id: rand.Text(), event: event, sink: sink, done: make(chan result, 1)}
	select {
	case i.next <- call:
	case <-i.exited:
		return result{err: i.exitError("before it asked for an event")}
	case <-time.After(initTimeout):
		return result{err: errNeverAsked}
	}
	select {
	case r := <-call.done:
		return r
	case <-time.After(i.function.Timeout):
		return result{
			delivered: true,
			err:       fmt.Errorf("the function timed out after %v, and was stopped", i.function.Timeout),
		}
	case <-i.exited:
	}
	// A runtime reports a panic, and then exits.
	select {
	case r := <-call.done:
		return r
	default:
		return result{delivered: true, err: i.exitError("before it replied")}
	}
}

func (i *instance) exitError(when string) error {
	if reported := i.initError.Load(); reported != nil {
		return fmt.Errorf("the function could not start: %s", *reported)
	}
	return fmt.Errorf("the function ended (%v) %s", i.process.ProcessState, when)
}

func (i *instance) stop() {
	select {
	case <-i.exited:
	default:
		kill(i.process)
		<-i.exited
	}
}
