package mcpfacade_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// The tests here that sleep use synctest's clock, so no real time passes.

// wantKey calls with a token signed by a key, and checks the status, the time
// that it took, and how often the keys have been fetched once all is quiet.
func (f *fixture) wantKey(t *testing.T, keyID string, status int, took time.Duration, fetches int) {
	t.Helper()
	start := time.Now()
	got := f.call("/acme/mcp", f.signedBy(keyID, claimsFor("/acme/mcp", nil))).Code
	elapsed := time.Since(start)
	synctest.Wait()
	if got != status || elapsed != took || f.calls["/keys"] != fetches {
		t.Errorf("status %d in %v after %d fetches, want %d in %v after %d", got, elapsed, f.calls["/keys"], status, took,
			fetches)
	}
}

func TestKeyRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		var group sync.WaitGroup
		for range 20 {
			group.Go(func() { f.call("/acme/mcp", f.tokenFor("/acme/mcp", nil)) })
		}
		group.Wait()
		f.wantKey(t, "k1", 200, 0, 1)

		f.keyIDs = []string{"k2"}
		f.wantKey(t, "k2", 200, 0, 2)
		f.wantKey(t, "k1", 401, 0, 2)
		for i := range 100 {
			f.wantKey(t, fmt.Sprint("made-up", i), 401, 0, 2)
		}

		time.Sleep(11 * time.Second)
		f.down = true
		f.wantKey(t, "k3", 503, 0, 3)
		f.wantKey(t, "k2", 200, 0, 3)
	})
}

func TestANewKeyUnderAnOldIDWorks(t *testing.T) {
	f := newFixture(t)
	want(t, f.call("/acme/mcp", f.tokenFor("/acme/mcp", nil)), 200)
	f.keyIDs, f.moreKeys = nil, []any{jose.JSONWebKey{Key: keyNamed("new").Public(), KeyID: "k1"}}
	key := jose.SigningKey{Algorithm: jose.EdDSA, Key: keyNamed("new")}
	want(t, f.call("/acme/mcp", sign(t, key, "k1", "JWT", claimsFor("/acme/mcp", nil))), 200)
}

func TestKeysAreRenewedAheadOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.wantKey(t, "k1", 200, 0, 1)
		time.Sleep(6 * time.Minute)
		f.keyIDs = []string{"k2"}
		f.wantKey(t, "k1", 200, 0, 2) // served from the old keys, while the new ones come
		f.wantKey(t, "k2", 200, 0, 2)
	})
}

func TestAWithdrawnKeyStopsWorkingWhenTheCacheExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.wantKey(t, "k1", 200, 0, 1)
		time.Sleep(10 * time.Minute)
		f.keyIDs = []string{"k2"}
		f.wantKey(t, "k1", 401, 0, 3)
	})
}

func TestTokensOutliveAFailingProviderForAnHour(t *testing.T) {
	for name, tt := range map[string]struct {
		fail                 func(*fixture)
		firstWait, finalWait time.Duration
	}{
		"down":   {func(f *fixture) { f.down = true }, 0, 0},
		"silent": {func(f *fixture) { f.silentAt = "/keys" }, time.Second, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.wantKey(t, "k1", 200, 0, 1)
				tt.fail(f)
				time.Sleep(69 * time.Minute)
				f.wantKey(t, "k1", 200, tt.firstWait, 2)
				time.Sleep(time.Minute)
				synctest.Wait()
				if log := f.log.String(); !strings.Contains(log, "stays in use") {
					t.Errorf("the log does not tell of the failure:\n%s", log)
				}
				start := time.Now()
				want(t, f.call("/acme/mcp", f.tokenFor("/acme/mcp", nil)), 503)
				if waited := time.Since(start); waited != tt.finalWait {
					t.Errorf("the 503 took %v", waited)
				}
			})
		})
	}
}

func TestOneFailureIsForgivenAndManyAreSpacedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.down = true
		f.wantKey(t, "k1", 503, 0, 0)
		f.down = false
		f.wantKey(t, "k1", 200, 0, 1)

		f = newFixture(t)
		f.down = true
		for range 600 {
			f.wantKey(t, "k1", 503, 0, 0)
			time.Sleep(100 * time.Millisecond)
		}
		if calls := f.calls["/.well-known/openid-configuration"]; calls > 15 {
			t.Errorf("a provider that is down was called %d times in a minute", calls)
		}
		f.down = false
		time.Sleep(10 * time.Second)
		f.wantKey(t, "k1", 200, 0, 1)
	})
}

func TestASilentProviderDoesNotOutlastTheRequest(t *testing.T) {
	send := func(ctx context.Context, f *fixture, path, form string) *httptest.ResponseRecorder {
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(form))
		r.Header.Set("Authorization", "Bearer "+f.tokenFor("/acme/mcp", nil))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		w := httptest.NewRecorder()
		f.handler.ServeHTTP(w, r)
		return w
	}
	for silentAt, path := range map[string]string{"/keys": "/acme/mcp", "/token": serverPath + "/acme/mcp/token"} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.silentAt = silentAt
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			want(t, send(ctx, f, path, goodToken), 503)
			if ctx.Err() != nil {
				t.Errorf("%s: the answer came after the deadline", silentAt)
			}
			if silentAt == "/keys" {
				f.wantKey(t, "k1", 503, 0, 1) // while the fetch runs on
				time.Sleep(3 * time.Second)
				f.wantKey(t, "k1", 503, 0, 1) // and once it has failed
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		f, start := newFixture(t), time.Now()
		f.silentAt = "/keys"
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		want(t, send(ctx, f, "/acme/mcp", ""), 503)
		if waited := time.Since(start); waited != time.Millisecond {
			t.Errorf("a cancelled request waited %v", waited)
		}
		time.Sleep(6 * time.Second)
		f.wantKey(t, "k1", 503, 0, 1)
	})
}

func TestStrangersCannotEvictAWorkingTenantsKeys(t *testing.T) {
	f := newFixture(t, withTenants(func(e mcpfacade.Endpoint) (mcpfacade.Provider, error) {
		if e.ClientNamespace == "acme" {
			return mcpfacade.Provider{Issuer: issuerURL}, nil
		}
		return mcpfacade.Provider{Issuer: "https://" + e.ClientNamespace + ".example"}, nil
	}))
	token := f.tokenFor("/acme/mcp", nil)
	want(t, f.call("/acme/mcp", token), 200)
	f.down = true
	for i := range 3000 {
		path := fmt.Sprintf("/t%d/mcp", i)
		f.do("POST "+path, "")
		f.do("GET "+serverPath+path, "")
	}
	want(t, f.call("/acme/mcp", token), 200)
}

// keyWith returns the public key k2 as a provider would publish it, with more members.
func keyWith(members object) object {
	encoded, _ := json.Marshal(jose.JSONWebKey{Key: keyNamed("k2").Public(), KeyID: "k2"})
	_ = json.Unmarshal(encoded, &members)
	return members
}

func TestWhichPublishedKeysCount(t *testing.T) {
	for name, tt := range map[string]struct {
		key    any
		status int
	}{
		"for signing":               {keyWith(object{"use": "sig"}), 200},
		"with an unreadable x5c":    {keyWith(object{"x5c": []string{"bm90IERFUg=="}, "x5t": "short"}), 200},
		"for encryption":            {keyWith(object{"use": "enc"}), 401},
		"for another algorithm":     {keyWith(object{"alg": "RS256"}), 401},
		"with its private key, too": {jose.JSONWebKey{Key: keyNamed("k2"), KeyID: "k2"}, 401},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.moreKeys = []any{tt.key}
			token := f.signedBy("k2", claimsFor("/acme/mcp", nil))
			want(t, f.call("/acme/mcp", token), tt.status)
			if tt.status == 200 || name == "for another algorithm" {
				return
			}
			f = newFixture(t)
			f.keyIDs, f.moreKeys = nil, []any{tt.key}
			want(t, f.call("/acme/mcp", token), 503)
			if !strings.Contains(f.log.String(), "no public signing key") {
				t.Errorf("alone, it was taken for a signing key:\n%s", &f.log)
			}
		})
	}
}

func TestAProviderCannotMakeUnboundedWorkOrLogs(t *testing.T) {
	huge := strings.Repeat("x", 900<<10)
	verify := func(f *fixture) *httptest.ResponseRecorder { return f.call("/acme/mcp", f.tokenFor("/acme/mcp", nil)) }
	answering := func(status int, challenge string) func(*fixture) *httptest.ResponseRecorder {
		return func(f *fixture) *httptest.ResponseRecorder {
			f.rawReply = &http.Response{
				StatusCode: status,
				Header:     http.Header{"Www-Authenticate": {challenge}},
				Body:       http.NoBody,
			}
			return f.postToken(goodToken)
		}
	}
	for name, tt := range map[string]struct {
		request func(*fixture) *httptest.ResponseRecorder
		status  int
	}{
		"status 101":    {answering(101, ""), 503},
		"status 099":    {answering(99, ""), 503},
		"a huge header": {answering(401, huge), 401},
		"a huge issuer": {func(f *fixture) *httptest.ResponseRecorder { f.metadata["issuer"] = huge; return verify(f) }, 503},
		"a huge URL": {func(f *fixture) *httptest.ResponseRecorder {
			f.metadata["authorization_endpoint"] = issuerURL + huge
			return f.do(authorizeRequest+goodAuthorize, "")
		}, 503},
		"11,000 keys": {func(f *fixture) *httptest.ResponseRecorder {
			for range 11_000 {
				f.moreKeys = append(f.moreKeys, object{"kty": "OKP"})
			}
			return verify(f)
		}, 503},
	} {
		f := newFixture(t)
		got := tt.request(f)
		if size := len(fmt.Sprint(got.Header())) + got.Body.Len() + f.log.Len(); got.Code != tt.status || size > 4<<10 {
			t.Errorf("%s: status %d, with %d bytes of reply and log", name, got.Code, size)
		}
	}
}
