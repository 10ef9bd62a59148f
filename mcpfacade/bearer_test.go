package mcpfacade_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func TestChallengeNamesTheEndpointsOwnMetadata(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{"/acme/agents/bot/mcp", "/a%22b%0D%0A/mcp"} {
		got := f.do("POST "+path, "")
		if challenge := got.Header().Get("WWW-Authenticate"); got.Code != 401 ||
			challenge != `Bearer resource_metadata="`+base+resourcePath+path+`", scope="mcp:use"` {
			t.Errorf("%s: %d %s", path, got.Code, challenge)
		}
	}
	want(t, f.do("POST /acme/mcp", "", "Authorization", "Bearer a", "Authorization", "Bearer b"), 400,
		`error="invalid_request"`)
	want(t, f.do("POST /acme/mcp?access_token="+f.tokenFor("/acme/mcp", nil), ""), 401)
	if len(f.calls) != 0 {
		t.Errorf("the provider was called: %v", f.calls)
	}
}

func TestHandlerGetsTheEndpointAndClaims(t *testing.T) {
	const path = "/ac%20me/partners/pay/agents/b%252Ft/mcp"
	f := newFixture(t)
	want(t, f.do("POST "+path, "", "Authorization", "bearer "+f.tokenFor(path, object{
		"scope": nil, "scp": []string{"mcp:use"}, "cid": "app",
	})), 200)
	endpoint := mcpfacade.Endpoint{
		Kind: "partner_agent", ClientNamespace: "ac me", PartnerID: "pay", AgentID: "b%2Ft", Pattern: mcproutes.PartnerAgentMCPPattern, Path: path, URL: base + path,
	}
	if len(f.served) != 1 || f.served[0] != endpoint || f.served[0].Param("agent_id") != "b%2Ft" ||
		f.claims.Subject != "u1" || f.claims.ClientID != "app" {
		t.Errorf("served %+v with %+v", f.served, f.claims)
	}
}

func TestATokenIsGoodForOneEndpoint(t *testing.T) {
	f := newFixture(t)
	token := f.tokenFor("/acme/mcp", nil)
	for _, path := range []string{"/globex/mcp", "/acme/agents/bot/mcp", "/ACME/mcp", "/acme%20/mcp"} {
		want(t, f.call(path, token), 401, `error="invalid_token"`, resourcePath+path)
	}
	if len(f.served) != 0 {
		t.Errorf("the handler ran for %v", f.served)
	}
}

func TestOnlyTheCanonicalSpellingIsServed(t *testing.T) {
	f := newFixture(t)
	for path, meant := range map[string]string{
		"/acme/agents/../mcp": "/acme/mcp", "/acme/./mcp": "/acme/mcp", "//acme/mcp": "/acme/mcp", "/acme/mcp/": "/acme/mcp",
		"/%61cme/mcp": "/acme/mcp", "/acme/%6Dcp": "/acme/mcp", "/%20/mcp": "/%20/mcp", "/%2E%2E/mcp": "/%2E%2E/mcp",
		"/../mcp":    "/../mcp",
		"/a%2Fb/mcp": "/a%2Fb/mcp", "/caf%c3%a9/mcp": "/caf%C3%A9/mcp", `/a%2Fagents%2Fb"/mcp`: "/a/agents/b%22/mcp",
	} {
		want(t, f.call(path, f.tokenFor(meant, nil)), 404)
		want(t, f.do("GET "+resourcePath+path, ""), 404)
	}
	want(t, f.call("/a%252Fb/mcp", f.tokenFor("/a%2Fb/mcp", nil)), 401)
}

func TestBadTokens(t *testing.T) {
	f := newFixture(t)
	good := claimsFor("/acme/mcp", nil)
	parts := strings.Split(f.signedBy("k1", good), ".")
	for name, token := range map[string]string{
		"garbage":      "x.y.z",
		"huge":         f.tokenFor("/acme/mcp", object{"pad": strings.Repeat("x", 20_000)}),
		"unsigned":     base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"HMAC":         sign(t, jose.SigningKey{Algorithm: jose.HS256, Key: []byte(keyNamed("k1")[32:])}, "k1", "JWT", good),
		"forged":       sign(t, jose.SigningKey{Algorithm: jose.EdDSA, Key: keyNamed("other")}, "k1", "JWT", good),
		"unknown key":  f.signedBy("other", good),
		"other issuer": f.tokenFor("/acme/mcp", object{"iss": strings.TrimSuffix(issuerURL, "/")}),
		"no issuer":    f.tokenFor("/acme/mcp", object{"iss": nil}),
		"expired":      f.tokenFor("/acme/mcp", object{"exp": time.Now().Unix() - 1}),
		"no expiry":    f.tokenFor("/acme/mcp", object{"exp": nil}),
		"not yet":      f.tokenFor("/acme/mcp", object{"nbf": time.Now().Unix() + 600}),
		"no audience":  f.tokenFor("/acme/mcp", object{"aud": nil}),
		"key-bound":    f.tokenFor("/acme/mcp", object{"cnf": object{"jkt": "x"}}),
		"ID token":     f.tokenFor("/acme/mcp", object{"scope": nil, "azp": base + "/acme/mcp"}),
	} {
		t.Run(name, func(t *testing.T) { want(t, f.call("/acme/mcp", token), 401, `error="invalid_token"`) })
		if strings.Contains(f.log.String(), token) {
			t.Errorf("%s: the token was logged", name)
		}
	}
}

func TestBindReplacesTheAudienceButRefusesIDTokens(t *testing.T) {
	f := newFixture(t, func(c *mcpfacade.Config) {
		c.Provider = &mcpfacade.Provider{
			Issuer: issuerURL,
			Bind:   func(e mcpfacade.Endpoint, c *mcpfacade.Claims) bool { return c.Raw["org"] == e.ClientNamespace },
		}
	})
	for name, tt := range map[string]struct {
		claims object
		status int
	}{
		"Cognito access":  {object{"token_use": "access"}, 200},
		"Keycloak access": {object{"typ": "Bearer", "nonce": "n"}, 200},
		"Entra access":    {object{"scp": "mcp.use"}, 200},
		"other tenant":    {object{"token_use": "access", "org": "globex"}, 401},
		"Cognito ID":      {object{"token_use": "id"}, 401},
		"Keycloak ID":     {object{"typ": "ID"}, 401},
		"bare ID":         {object{"roles": []string{"admin"}}, 401},
		"ID with a scope": {object{"scope": "openid", "nonce": "n"}, 401},
		"ID with a hash":  {object{"scope": "openid", "at_hash": "h"}, 401},
	} {
		claims := claimsFor("", object{"aud": "client", "scope": nil, "org": "acme"})
		for claim, value := range tt.claims {
			claims[claim] = value
		}
		t.Run(name, func(t *testing.T) { want(t, f.call("/acme/mcp", f.signedBy("k1", claims)), tt.status) })
	}
}

func TestATokensTypeSaysWhetherItIsAnAccessToken(t *testing.T) {
	f, key := newFixture(t), jose.SigningKey{Algorithm: jose.EdDSA, Key: keyNamed("k1")}
	claims := claimsFor("/acme/mcp", object{"nonce": "n"})
	for headerType, status := range map[string]int{"at+jwt": 200, "logout+jwt": 401, "JWT": 401} {
		want(t, f.call("/acme/mcp", sign(t, key, "k1", headerType, claims)), status)
	}
}

func TestScopesAndMembership(t *testing.T) {
	var permitErr error
	f := newFixture(t, func(c *mcpfacade.Config) {
		c.Provider.Scopes = []string{"profile", "api://app/mcp:use"}
		c.Permit = func(_ context.Context, e mcpfacade.Endpoint, c *mcpfacade.Claims) (bool, error) {
			return c.Subject == "u1" && e.ClientNamespace == "acme", permitErr
		}
	})
	want(t, f.call("/acme/mcp", f.tokenFor("/acme/mcp", object{"scope": "mcp:useless"})), 403,
		`error="insufficient_scope"`, "lacks the scope mcp:use", `scope="profile api://app/mcp:use"`,
		resourcePath+"/acme/mcp")
	want(t, f.call("/globex/mcp", f.tokenFor("/globex/mcp", nil)), 403,
		`Bearer resource_metadata="`+base+resourcePath+"/globex/mcp", "access_denied")
	permitErr = errors.New("directory is down")
	want(t, f.call("/acme/mcp", f.tokenFor("/acme/mcp", nil)), 503)
	permitErr = nil
	want(t, f.call("/acme/mcp", f.tokenFor("/acme/mcp", nil)), 200)
	if len(f.served) != 1 {
		t.Errorf("served %v", f.served)
	}
}

func TestOpaqueTokens(t *testing.T) {
	f := newFixture(t, func(c *mcpfacade.Config) {
		c.Provider.Verify = func(_ context.Context, token string) (*mcpfacade.Claims, error) {
			claims := &mcpfacade.Claims{Audience: []string{base + "/acme/mcp"}, Scopes: []string{"mcp:use"}}
			switch token {
			case "revoked":
				return nil, fmt.Errorf("private detail: %w", mcpfacade.ErrInvalidToken)
			case "s3cret":
				return claims, fmt.Errorf("introspecting %s: timeout", token)
			case "old":
				claims.Expiry = time.Now().Add(-time.Second)
			case "foreign":
				claims.Issuer = "https://other.example.com/"
			case "nothing":
				claims = nil
			}
			return claims, nil
		}
	})
	for token, status := range map[string]int{"good": 200, "revoked": 401, "old": 401, "foreign": 401, "nothing": 401,
		"s3cret": 503} {
		if got := f.call("/acme/mcp", token); got.Code != status || strings.Contains(got.Body.String(), "private") {
			t.Errorf("%s: %d %s", token, got.Code, got.Body)
		}
	}
	want(t, f.call("/globex/mcp", "good"), 401)
	if log := f.log.String(); strings.Contains(log, "s3cret") || !strings.Contains(log, "timeout") {
		t.Errorf("log: %s", log)
	}
}

func TestHooksCanReadTheEndpoint(t *testing.T) {
	var seen []string
	note := func(ctx context.Context) {
		endpoint, _ := mcpfacade.EndpointFrom(ctx)
		seen = append(seen, endpoint.ClientNamespace)
	}
	provider := mcpfacade.Provider{Issuer: issuerURL}
	provider.Verify = func(ctx context.Context, _ string) (*mcpfacade.Claims, error) {
		note(ctx)
		return &mcpfacade.Claims{Audience: []string{base + "/acme/mcp"}}, nil
	}
	f := newFixture(t, func(c *mcpfacade.Config) {
		c.Provider = nil
		c.Tenants = func(ctx context.Context, _ mcpfacade.Endpoint) (mcpfacade.Provider, error) {
			note(ctx)
			return provider, nil
		}
		c.Permit = func(ctx context.Context, _ mcpfacade.Endpoint, _ *mcpfacade.Claims) (bool, error) {
			note(ctx)
			return true, nil
		}
	})
	want(t, f.call("/acme/mcp", "opaque"), 200)
	if got := strings.Join(seen, " "); got != "acme acme acme" {
		t.Errorf("Tenants, Verify and Permit saw %q", got)
	}
}

func TestAnAudienceMayHaveItsHostInCapitals(t *testing.T) {
	f := newFixture(t)
	want(t, f.call("/acme/mcp", f.tokenFor("", object{"aud": "HTTPS://MCP.example.com/acme/mcp"})), 200)
	want(t, f.call("/acme/mcp", f.tokenFor("", object{"aud": base + "/ACME/mcp"})), 401)
}

func FuzzFacade(f *testing.F) {
	f.Add("POST", "/acme/mcp", "Origin", base, true)
	f.Add("GET", "/acme/agents/../mcp", "Host", "evil.example", true)
	f.Add("POST", serverPath+"/a%252Fb/mcp/token", "Authorization", "Bearer x", false)
	f.Add("OPTIONS", "/globex/mcp", "Access-Control-Request-Headers", "a\r\nb", true)
	f.Add("GET", serverPath+"/acme/mcp/authorize?resource=%zz", "X-Forwarded-Host", "evil.example", false)
	fix := newFixture(f, func(c *mcpfacade.Config) { c.Family = mcproutes.Family{Preflight: true, RootDiscovery: true} })
	token := fix.tokenFor("/acme/mcp", nil)
	f.Fuzz(func(t *testing.T, method, target, name, value string, withToken bool) {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return // net/http answers 400 before any handler runs
		}
		r := (&http.Request{
			Method: method,
			URL:    address,
			Host:   value,
			Header: http.Header{},
			Body:   http.NoBody,
		}).WithContext(t.Context())
		if r.Header.Add(name, value); withToken {
			r.Header.Add("Authorization", "Bearer "+token)
		}
		fix.served = nil
		fix.log.Reset()
		w := httptest.NewRecorder()
		fix.handler.ServeHTTP(w, r)
		if location := w.Header().Get("Location"); w.Code >= 500 ||
			(location != "" && !strings.HasPrefix(location, issuerURL)) {
			t.Errorf("status %d, location %q", w.Code, location)
		}
		if len(fix.served) > 0 &&
			(!withToken || fix.served[0].URL != base+"/acme/mcp" || address.EscapedPath() != "/acme/mcp") {
			t.Errorf("the handler ran for %+v", fix.served)
		}
	})
}
