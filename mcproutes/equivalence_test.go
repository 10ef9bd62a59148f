package mcproutes_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func derive(path string) [5]string {
	return [5]string{
		mcproutes.ProtectedResourcePathForResourcePath(path),
		mcproutes.AuthorizationServerPathForResourcePath(path),
		mcproutes.AuthorizationAuthorizePathForResourcePath(path),
		mcproutes.AuthorizationTokenPathForResourcePath(path),
		mcproutes.AuthorizationServerSuffixPathForResourcePath(path),
	}
}

// builders lists the five derivations in derive's order, then MCPPath.
func builders(e mcproutes.EndpointPath) [6]func() (string, error) {
	return [6]func() (string, error){
		e.ProtectedResourcePath, e.OAuthAuthorizationServerPath, e.OAuthAuthorizePath,
		e.OAuthTokenPath, e.OAuthAuthorizationServerSuffixPath, e.MCPPath,
	}
}

func checkParse(t *testing.T, path string) {
	got, err := mcproutes.ParseMCPPath(path)
	if want, wantErr := refParse(path); got != want || !errors.Is(err, wantErr) {
		t.Fatalf("ParseMCPPath(%q) = %+v, %v; the reference gives %+v, %v", path, got, err, want, wantErr)
	}
}

func checkPath(t *testing.T, path string) {
	checkParse(t, path)
	want := refDerive(path)
	if got := derive(path); got != want || mcproutes.ProtectedResourcePathFromMCPPath(path) != want[0] {
		t.Fatalf("derivations of %q = %q; the reference gives %q", path, got, want)
	}
	for _, input := range []string{path, refResourcePrefix + path} {
		got, err := mcproutes.ResourcePathFromProtectedResourcePath(input)
		if want, ok := refInverse(input); got != want || (err == nil) != ok {
			t.Fatalf("inverse of %q = %q, %v; the reference gives %q, %v", input, got, err, want, ok)
		}
	}
}

func checkEndpoint(t *testing.T, e mcproutes.EndpointPath) {
	valid := refValid(e)
	if err := e.Validate(); (err == nil) != valid {
		t.Fatalf("%#v.Validate() = %v; the reference says valid = %v", e, err, valid)
	}
	var want [6]string
	if valid {
		derived := refDerive(refBuild(e))
		want = [6]string(append(derived[:], refBuild(e)))
	}
	for i, build := range builders(e) {
		if got, err := build(); got != want[i] || (err == nil) != valid {
			t.Fatalf("builder %d of %#v = %q, %v; want %q", i, e, got, err, want[i])
		}
	}
	// Every valid endpoint survives the round trip: trimming cannot reach its
	// identifiers, because the path starts with "/" and ends with "mcp".
	if parsed, err := mcproutes.ParseMCPPath(want[5]); valid && (err != nil || parsed != e) {
		t.Fatalf("ParseMCPPath(%q) = %#v, %v; want %#v", want[5], parsed, err, e)
	}
}

func eachString(alphabet []string, maxLength int, prefix string, visit func(string)) {
	visit(prefix)
	if maxLength > 0 {
		for _, piece := range alphabet {
			eachString(alphabet, maxLength-1, prefix+piece, visit)
		}
	}
}

func TestEveryShortPathEqualsTheReference(t *testing.T) {
	eachString([]string{"/", ".", " ", "a", "mcp", "\u00a0"}, 6, "", func(path string) { checkPath(t, path) })
	// Whole segments reach the longest pattern, which single characters do not.
	segments := []string{"/", "/.", "/..", "/ ", "/a", "/mcp", "/partners", "/agents"}
	eachString(segments, 6, "", func(path string) { checkParse(t, path) })
}

var nastyPieces = []string{
	"/", "/", "/", "//", ".", "..", " ", "\t", "\n", "\v", "\f", "\r", "\u0085", "\ufeff", "\xff", "a", "-b", "%2F", "{x}",
	"mcp", "/mcp", "/partners/", "/agents/", refResourcePrefix,
}

func randomText(random *rand.Rand, maxPieces int) string {
	var text strings.Builder
	for range random.IntN(maxPieces + 1) {
		text.WriteString(nastyPieces[random.IntN(len(nastyPieces))])
	}
	return text.String()
}

func TestRandomInputEqualsTheReference(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	kinds := []mcproutes.EndpointKind{"namespace", "partner_namespace", "agent", "partner_agent", "custom", ""}
	valid := 0
	for range 30_000 {
		checkPath(t, randomText(random, 12))
		e := mcproutes.EndpointPath{
			Kind:            kinds[random.IntN(len(kinds))],
			ClientNamespace: randomText(random, 2),
			PartnerID:       randomText(random, 2),
			AgentID:         randomText(random, 2),
		}
		checkEndpoint(t, e)
		checkPath(t, refBuild(e))
		if refValid(e) {
			valid++
		}
	}
	if valid < 200 {
		t.Errorf("only %d random endpoints were valid, too few to test the round trip", valid)
	}
}

func TestProtectedResourceDerivationHasAnInverse(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 2))
	for range 30_000 {
		resource := refNormalize(randomText(random, 8))
		// The contract's exception: dropping a trailing slash can expose white
		// space, which the next normalization trims.
		if refTrim(resource) != resource {
			continue
		}
		got, err := mcproutes.ResourcePathFromProtectedResourcePath(mcproutes.ProtectedResourcePathForResourcePath(resource))
		if err != nil || got != resource {
			t.Fatalf("round trip of %q = %q, %v", resource, got, err)
		}
	}
}

func FuzzAlgebra(f *testing.F) {
	f.Add("/acme/partners/pay/agents/bot/mcp", "partner_agent", "acme", "pay", "bot")
	f.Add(" //a/agents/../mcp/. ", "agent", " a", "", "..")
	f.Fuzz(func(t *testing.T, path, kind, namespace, partner, agent string) {
		checkPath(t, path)
		checkEndpoint(t, mcproutes.EndpointPath{
			Kind:            mcproutes.EndpointKind(kind),
			ClientNamespace: namespace,
			PartnerID:       partner,
			AgentID:         agent,
		})
	})
}
