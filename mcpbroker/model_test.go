package mcpbroker_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// A modelGrant is all that a client needs to know to predict the broker's answers.
type modelGrant struct {
	refreshes  []string    // one token of each generation
	replacedAt []time.Time // for all but the newest
	expires    time.Time
	ended      bool
}

// refresh returns the status that using a generation's token must give.
func (g *modelGrant) refresh(generation int) int {
	switch {
	case g.ended || !time.Now().Before(g.expires):
		return 400
	case generation == len(g.replacedAt):
		g.replacedAt = append(g.replacedAt, time.Now())
	case time.Since(g.replacedAt[generation]) > 2*time.Minute:
		g.ended = true
		return 400
	}
	return 200
}

func TestRandomHistoriesFollowASimpleModel(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runHistory(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func runHistory(t *testing.T, random *rand.Rand) {
	const lifetime = 2 * time.Hour
	w := newWorld(t, func(s *settings) { s.GrantLifetime = lifetime })
	a := w.newApp(appURI)
	var grants []*modelGrant
	for range 150 {
		step := random.IntN(20)
		if step < 3 || len(grants) == 0 {
			time.Sleep(time.Second)
			grants = append(grants, &modelGrant{refreshes: []string{a.logIn().refresh}, expires: time.Now().Add(lifetime)})
			continue
		}
		g := grants[max(0, len(grants)-1-random.IntN(3))]
		newest := len(g.refreshes) - 1
		generation := newest
		if random.IntN(3) == 0 {
			generation = max(0, newest-random.IntN(4)) // a replay
		}
		switch token := g.refreshes[generation]; {
		case step < 6:
			time.Sleep([]time.Duration{7 * time.Second, 61 * time.Second, 43 * time.Minute}[random.IntN(3)])
		case step == 6:
			w.want(a.post("revoke", "token", token), 200)
			g.ended = true
		case step == 7 && random.IntN(3) == 0:
			_ = w.broker.EndUserGrants(t.Context(), issuer, "ada")
			for _, each := range grants {
				each.ended = true
			}
		case step < 12:
			refreshThroughAFailure(a, g, generation, random)
		default:
			record(w.want(a.refresh(token), g.refresh(generation)), g)
		}
	}
}

// refreshThroughAFailure fails one call. That may give 503, and must then change nothing.
func refreshThroughAFailure(a app, g *modelGrant, generation int, random *rand.Rand) {
	failAt, lands := random.IntN(4), generation == len(g.replacedAt) && random.IntN(2) == 0
	if failAt == 0 {
		a.provider.failAt("/token")
	}
	calls := 0
	a.store.fail = func(bool) (bool, bool) { calls++; return calls == failAt, lands }
	start := time.Now()
	r := a.refresh(g.refreshes[generation])
	a.store.fail = nil
	a.provider.failAt("")
	if r.Code == 503 {
		time.Sleep(21 * time.Second) // outlasts a lease that was left
		return
	}
	rotations := len(g.replacedAt)
	record(a.want(r, g.refresh(generation)), g)
	if len(g.replacedAt) > rotations {
		g.replacedAt[rotations] = start
	}
}

func record(r reply, g *modelGrant) {
	if r.Code == 200 && len(g.refreshes) == len(g.replacedAt) {
		g.refreshes = append(g.refreshes, tokensOf(r).refresh)
	}
}
