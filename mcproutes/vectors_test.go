package mcproutes_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

type vectorEndpoint struct {
	Kind            mcproutes.EndpointKind `json:"kind"`
	ClientNamespace string                 `json:"client_namespace"`
	PartnerID       string                 `json:"partner_id"`
	AgentID         string                 `json:"agent_id"`
}

// vector has the fields of every kind of published case.
type vector struct {
	Kind               mcproutes.EndpointKind `json:"kind"`
	Input              string                 `json:"input"`
	Normalized         string                 `json:"normalized"`
	Endpoint           vectorEndpoint         `json:"endpoint"`
	Valid              bool                   `json:"valid"`
	MCPPattern         string                 `json:"mcp_pattern"`
	MCPPath            string                 `json:"mcp_path"`
	ResourcePath       string                 `json:"resource_path"`
	ProtectedResource  string                 `json:"protected_resource_path"`
	Discovery          string                 `json:"authorization_server_path"`
	Authorize          string                 `json:"authorize_path"`
	Token              string                 `json:"token_path"`
	Suffix             string                 `json:"authorization_server_suffix_path"`
	Character          string                 `json:"character"`
	NormalizationInput string                 `json:"normalization_input"`
	ParserInput        string                 `json:"parser_input"`
	ParserEndpoint     vectorEndpoint         `json:"parser_endpoint"`
	SegmentValid       bool                   `json:"segment_valid"`
}

func (v vector) derived() [5]string {
	return [5]string{v.ProtectedResource, v.Discovery, v.Authorize, v.Token, v.Suffix}
}

func readVectors(t *testing.T, name string, into any) {
	t.Helper()
	dir := os.Getenv("MCP_CONTRACT_DIR")
	if dir == "" {
		t.Skip("set MCP_CONTRACT_DIR to the folder with the contract's published vectors")
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, about any, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%+v: got %#v, want %#v", about, got, want)
	}
}

// each fails on an empty list, which would mean that a field was misread.
func each[T any](t *testing.T, cases []T, check func(T)) {
	t.Helper()
	if len(cases) == 0 {
		t.Error("a part of the vectors has no cases")
	}
	for _, c := range cases {
		check(c)
	}
}

func TestPublishedVectors(t *testing.T) {
	var file struct {
		Contract struct {
			Version        string   `json:"version"`
			ResourcePrefix string   `json:"protected_resource_prefix"`
			ServerPrefix   string   `json:"authorization_server_prefix"`
			Patterns       []vector `json:"patterns"`
		}
		Normalization, Derivations, Validation, Builders, Documents []vector

		Parser     struct{ Accept, Reject []vector }
		Whitespace []vector `json:"whitespace_boundary"`
		Inverse    struct {
			Accept []vector
			Reject []string
		} `json:"protected_resource_inverse"`
	}
	readVectors(t, "expectations.json", &file)

	normalizes := func(input, want string) {
		equal(t, input, mcproutes.ProtectedResourcePathFromMCPPath(input), refResourcePrefix+strings.TrimSuffix(want, "/"))
	}
	parses := func(input string, want vectorEndpoint) {
		got, err := mcproutes.ParseMCPPath(input)
		equal(t, input, vectorEndpoint(got), want)
		equal(t, input, err == nil, want.Kind != "")
	}
	inverts := func(input, want string) {
		got, err := mcproutes.ResourcePathFromProtectedResourcePath(input)
		equal(t, input, got, want)
		equal(t, input, err == nil, want != "")
	}

	equal(t, "version", mcproutes.ContractVersion, file.Contract.Version)
	equal(t, "prefix", mcproutes.ProtectedResourcePrefix, file.Contract.ResourcePrefix)
	equal(t, "prefix", mcproutes.AuthorizationServerPrefix, file.Contract.ServerPrefix)
	equal(t, "patterns", len(mcproutes.SupportedEndpointTemplates()), len(file.Contract.Patterns))
	for i, v := range file.Contract.Patterns {
		equal(t, i, mcproutes.SupportedEndpointTemplates()[i], mcproutes.EndpointTemplate{
			Kind:                  v.Kind,
			MCPPattern:            v.MCPPattern,
			ProtectedResourcePath: v.ProtectedResource,
		})
		equal(t, i, mcproutes.SupportedOAuthFacadeTemplates()[i], mcproutes.OAuthFacadeTemplate{
			Kind: v.Kind, AuthorizePattern: v.Authorize, TokenPattern: v.Token,
		})
		equal(t, i, mcproutes.SupportedOAuthDiscoveryTemplates()[i], mcproutes.OAuthDiscoveryTemplate{
			Kind: v.Kind, CanonicalPattern: v.Discovery, SuffixPattern: v.Suffix,
		})
	}
	each(t, file.Normalization, func(v vector) { normalizes(v.Input, v.Normalized) })
	each(t, file.Derivations, func(v vector) { equal(t, v.Input, derive(v.Input), v.derived()) })
	each(t, file.Parser.Accept, func(v vector) { parses(v.Input, v.Endpoint) })
	each(t, file.Parser.Reject, func(v vector) { parses(v.Input, vectorEndpoint{}) })
	each(t, file.Inverse.Accept, func(v vector) { inverts(v.Input, v.ResourcePath) })
	each(t, file.Inverse.Reject, func(input string) { inverts(input, "") })
	each(t, file.Validation, func(v vector) {
		equal(t, v.Endpoint, mcproutes.EndpointPath(v.Endpoint).Validate() == nil, v.Valid)
	})
	each(t, file.Whitespace, func(v vector) {
		normalizes(v.NormalizationInput, v.Normalized)
		parses(v.ParserInput, v.ParserEndpoint)
		equal(t, v.Character, mcproutes.EndpointPath{
			Kind: "namespace", ClientNamespace: v.Character,
		}.Validate() == nil, v.SegmentValid)
	})
	each(t, file.Builders, func(v vector) {
		derived := v.derived()
		for i, want := range append(derived[:], v.MCPPath) {
			got, _ := builders(mcproutes.EndpointPath(v.Endpoint))[i]()
			equal(t, v.Endpoint, got, want)
		}
	})
	// The documents' bodies break RFC 8414 section 3.3, so only their paths count.
	each(t, file.Documents, func(v vector) {
		resource, _ := mcproutes.ResourcePathFromProtectedResourcePath(v.ProtectedResource)
		endpoint, _ := mcproutes.ParseMCPPath(resource)
		equal(t, resource, endpoint.Kind, v.Kind)
		equal(t, resource, derive(resource)[1], v.Discovery)
		equal(t, resource, derive(resource)[4], v.Suffix)
	})
}

func TestPublishedRouteInventory(t *testing.T) {
	var file struct {
		Routes []struct {
			MCP               string   `json:"mcp_pattern"`
			Methods           []string `json:"mcp_methods"`
			ProtectedResource string   `json:"protected_resource_pattern"`
			Discovery         string   `json:"discovery_canonical_pattern"`
			Suffix            string   `json:"discovery_suffix_pattern"`
			Authorize         string   `json:"authorize_pattern"`
			Token             string   `json:"token_pattern"`
		}
		Root string `json:"root_authorization_server_pattern"`
	}
	readVectors(t, "facade-route-inventory.json", &file)
	var want []string
	for _, r := range file.Routes {
		for _, method := range r.Methods {
			want = append(want, method+" "+r.MCP)
		}
		want = append(want, "GET "+r.ProtectedResource, "GET "+r.Discovery, "GET "+r.Suffix, "GET "+r.Authorize,
			"POST "+r.Token)
	}
	if got := keys(t, mcproutes.Family{}); !slices.Equal(got, want) {
		t.Errorf("default family = %q\nwant %q", got, want)
	}
	if got := keys(t, mcproutes.Family{RootDiscovery: true}); !slices.Equal(got, append(want, "GET "+file.Root)) {
		t.Errorf("with root discovery = %q", got)
	}
}
