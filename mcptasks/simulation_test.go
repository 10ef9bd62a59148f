package mcptasks_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/internal/shared/taskmessage"
	"github.com/mcpfamily/mcpfamily/mcptasks"
)

var (
	onlySeed  = flag.Uint64("seed", 0, "run this one history of the simulation")
	histories = flag.Uint64("histories", 60, "how many histories the simulation runs")
)

const (
	simLimit   = 3
	simTrouble = 30 * time.Minute // faults stop after this
	simMaxAge  = 12 * time.Hour
)

// A simulation is a store and a queue that fail, workers that are killed, and clients that start,
// answer and cancel tasks. It holds these promises:
//
//   - A task whose ID a client has reaches an end, with no poll, and long before its greatest age.
//   - No two workers run one task at once, and a step gets the state that the last one saved.
//   - An outcome is written once.
//   - A task that no client was given never runs, and no tenant has more steps running than its limit.
//   - In the end every slot is free, and the sweep has nothing left.
type simulation struct {
	*world
	mcptasks.Store
	t     *testing.T
	began time.Time

	mu        sync.Mutex
	random    *rand.Rand
	downUntil time.Time
	running   map[string]string // the tenant of each task that a worker runs
	ran       map[string]bool
	outcomes  map[string]string
}

// A process can be killed. It then has no effect on anything, as if it were gone.
type process struct{ isDead bool }

type processKey struct{}

func (s *simulation) chance(percent int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(100) < percent
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *simulation) fault(percent int) bool {
	return time.Since(s.began) < simTrouble && s.chance(percent)
}

// isDead also kills the process now and then. Lambda kills it at its deadline in any case.
func (s *simulation) isDead(ctx context.Context) bool {
	kill := s.fault(2)
	s.mu.Lock()
	defer s.mu.Unlock()
	p, _ := ctx.Value(processKey{}).(*process)
	p.isDead = p.isDead || kill
	return p.isDead
}

// call can fail before its effect or after it.
func (s *simulation) call(ctx context.Context, effect func() error) error {
	time.Sleep(s.upTo(40 * time.Millisecond))
	s.mu.Lock()
	isDown := time.Now().Before(s.downUntil)
	s.mu.Unlock()
	if s.isDead(ctx) || isDown || s.fault(5) {
		return errDown
	}
	err := effect()
	if time.Sleep(s.upTo(40 * time.Millisecond)); s.fault(5) {
		return errDown
	}
	return err
}

func (s *simulation) Get(ctx context.Context, id string) (row mcptasks.Row, err error) {
	err = s.call(ctx, func() (err error) { row, err = s.Store.Get(ctx, id); return err })
	return row, err
}

func (s *simulation) Put(ctx context.Context, id string, row mcptasks.Row) error {
	return s.call(ctx, func() error {
		err := s.Store.Put(ctx, id, row)
		if err == nil {
			s.checkOutcomeStays(id, row)
		}
		return err
	})
}

func (s *simulation) checkOutcomeStays(id string, row mcptasks.Row) {
	var stored struct {
		Phase         string
		Result, Error json.RawMessage
	}
	must(0, json.Unmarshal(row.Data[len("v1 "):], &stored))
	outcome := fmt.Sprintf("%s %s%s", stored.Phase, stored.Result, stored.Error)
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, ended := s.outcomes[id]; ended && earlier != outcome {
		s.t.Errorf("the outcome %s became %s", earlier, outcome)
	}
	if slices.Contains([]string{"completed", "failed", "cancelled"}, stored.Phase) {
		s.outcomes[id] = outcome
	}
}

// Overdue also lists rows that are not, as an index that lags does.
func (s *simulation) Overdue(ctx context.Context, now time.Time) (ids []string, err error) {
	err = s.call(ctx, func() (err error) { ids, err = s.Store.Overdue(ctx, now.Add(s.upTo(2*time.Minute))); return err })
	return ids, err
}

func (s *simulation) TakeSlot(ctx context.Context, tenant, id string, limit int) (holds bool, err error) {
	err = s.call(ctx, func() (err error) { holds, err = s.Store.TakeSlot(ctx, tenant, id, limit); return err })
	return holds, err
}

func (s *simulation) FreeSlot(ctx context.Context, tenant, id string) error {
	return s.call(ctx, func() error { return s.Store.FreeSlot(ctx, tenant, id) })
}

// Send loses some messages, and delivers some twice or late.
func (s *simulation) Send(ctx context.Context, message string, delay time.Duration) error {
	return s.call(ctx, func() error {
		if delay <= 15*time.Minute && !s.fault(10) {
			s.invokeAfter(delay+s.upTo(time.Second), message)
		}
		if s.fault(30) {
			s.invokeAfter(delay+s.upTo(time.Second), message)
			s.invokeAfter(s.upTo(3*time.Minute), message)
		}
		return nil
	})
}

func newProcess() context.Context {
	return context.WithValue(context.Background(), processKey{}, &process{})
}

func (s *simulation) invokeAfter(delay time.Duration, message string) {
	s.timers.Go(func() {
		if s.sleep(delay) {
			_ = s.deliver(newProcess(), message) // nothing is delivered again, so the sweep must do
		}
	})
}

type simArguments struct {
	Tenant, Ending string
	Steps          int
}

func (s *simulation) enter(id, tenant string) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[id] != "" {
		s.t.Errorf("two workers run %s at once", id)
	}
	s.running[id], s.ran[id] = tenant, true
	count := 0
	for _, other := range s.running {
		if other == tenant {
			count++
		}
	}
	if count > simLimit {
		s.t.Errorf("%s has %d steps running, want %d at most", tenant, count, simLimit)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, id)
	}
}

func (s *simulation) step(ctx context.Context, step *mcptasks.Step, in simArguments) (string, error) {
	if s.isDead(ctx) {
		return "", nil
	}
	defer s.enter(step.TaskID, in.Tenant)()
	done := 0
	if err := step.Load(&done); err != nil || done != step.Number-1 {
		s.t.Errorf("step %d got the state %d and the error %v, want the last step's number", step.Number, done, err)
	}
	step.SetStatus(fmt.Sprint("step ", step.Number))
	deadline, _ := ctx.Deadline()
	switch {
	case s.fault(5):
		panic("a fault")
	case s.fault(8): // it ignores its context, and runs until Lambda kills it
		time.Sleep(time.Until(deadline) + 5*time.Second)
		s.mu.Lock()
		defer s.mu.Unlock()
		p, _ := ctx.Value(processKey{}).(*process)
		p.isDead = true
		return "", nil
	}
	time.Sleep(s.upTo(20 * time.Second))
	switch {
	case step.Number < in.Steps:
		return "", step.Continue(step.Number, []time.Duration{0, 0, time.Minute, 20 * time.Minute}[s.upTo(4)])
	case step.Number == in.Steps && in.Ending == "ask":
		return "", step.Ask(step.Number, time.Hour, confirm())
	case in.Ending == "job":
		s.timers.Go(func() {
			s.sleep(s.upTo(time.Minute))
			_ = mcptasks.Finish(newProcess(), s, step.Ticket(), fmt.Sprint("done at ", time.Now())) // or the task times out
		})
		time.Sleep(s.upTo(20 * time.Second))
		return "", step.HandOff(10 * time.Minute)
	}
	return fmt.Sprint("done at ", time.Now()), nil
}

// beAClient returns the ID of the task that it got, if it got one or could have.
func (s *simulation) beAClient() (id string, isUnsure bool) {
	time.Sleep(s.upTo(simTrouble / 2))
	tenant := []string{"acme", "acme", "globex"}[s.upTo(3)]
	c := client{s.world, "/" + tenant + "/mcp", "ada", true}
	in := simArguments{tenant, []string{"", "", "ask", "job"}[s.upTo(4)], 1 + int(s.upTo(3))}
	got := c.sendIn(newProcess(), "tools/call", "job", object{"name": "job", "arguments": in})
	if id = got.Result.TaskID; id == "" {
		return "", !got.Result.IsError
	}
	if s.chance(20) {
		time.Sleep(s.upTo(time.Minute))
		c.sendIn(newProcess(), "tasks/cancel", id, object{"taskId": id})
	}
	for i := 0; in.Ending == "ask" && i < 15; i++ {
		time.Sleep(s.upTo(10 * time.Minute))
		answers := object{fmt.Sprint(in.Steps, "-confirm"): yes}
		c.sendIn(newProcess(), "tasks/update", id, object{"taskId": id, "inputResponses": answers})
	}
	return id, false
}

func (s *simulation) makeTrouble() {
	for s.sleep(time.Minute) {
		s.invokeAfter(0, taskmessage.Message{Sweep: true}.String())
		if s.fault(20) {
			s.invokeAfter(s.upTo(100*time.Millisecond), taskmessage.Message{Sweep: true}.String())
		}
		if outage := s.upTo(4 * time.Minute); s.fault(8) {
			s.mu.Lock()
			s.downUntil = time.Now().Add(outage)
			s.mu.Unlock()
		}
	}
}

func simulate(t *testing.T, seed uint64, tally map[string]int) {
	s := &simulation{
		Store: mcptasks.NewMemoryStore(), t: t, began: time.Now(), random: rand.New(rand.NewPCG(seed, 0)),
		running: map[string]string{}, ran: map[string]bool{}, outcomes: map[string]string{},
	}
	s.world = newWorld(t, func(c *settings) {
		c.tasks.Store, c.tasks.Queue, c.tasks.MaxPerTenant, c.tasks.MaxAge = s, s, simLimit, simMaxAge
		c.tasks.Now = func() time.Time { return time.Now().Add(s.upTo(4*time.Second) - 2*time.Second) }
	})
	mcptasks.AddTool(s.runner, &mcp.Tool{Name: "job"}, s.step, nil)
	s.timers.Go(s.makeTrouble)

	ids, isUnsure := make([]string, 14), make([]bool, 14)
	var clients sync.WaitGroup
	for i := range ids {
		clients.Go(func() { ids[i], isUnsure[i] = s.beAClient() })
		synctest.Wait() // so that each draws from the seed in its turn
	}
	clients.Wait()
	time.Sleep(time.Until(s.began.Add(3 * time.Hour)))
	synctest.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	mayHaveRun := 0
	for i, id := range ids {
		if isUnsure[i] {
			mayHaveRun++ // its start failed, and the client was told so
		}
		if id == "" {
			continue
		}
		phase, _, _ := strings.Cut(s.outcomes[id], " ")
		if tally[phase]++; phase == "" || strings.Contains(s.outcomes[id], "never started") {
			t.Errorf("the task %s has the outcome %q: %s", id, s.outcomes[id], must(s.Store.Get(t.Context(), id)).Data)
		}
		delete(s.ran, id)
	}
	if len(s.ran) > mayHaveRun {
		t.Errorf("%d tasks ran that no client was given, want %d at most", len(s.ran), mayHaveRun)
	}
	if left := must(s.Store.Overdue(t.Context(), time.Now().Add(2*simMaxAge))); len(left) > 0 {
		t.Errorf("%d tasks are not settled, such as %s", len(left), must(s.Store.Get(t.Context(), left[0])).Data)
	}
	for _, tenant := range []string{"acme", "globex"} {
		if !must(s.Store.TakeSlot(t.Context(), tenant, "last", 1)) {
			t.Errorf("a slot of %s is still taken", tenant)
		}
	}
}

func TestSimulatedFaultsLoseNoTask(t *testing.T) {
	first, last := uint64(1), *histories
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	tally := map[string]int{}
	for seed := first; seed <= last && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, seed, tally) })
		})
	}
	t.Log(tally)
	if *onlySeed == 0 && !t.Failed() && (tally["completed"] < 2*tally["failed"] || tally["failed"] == 0 || tally["cancelled"] == 0) {
		t.Errorf("the outcomes are %v, want some of each, and most completed", tally)
	}
}
