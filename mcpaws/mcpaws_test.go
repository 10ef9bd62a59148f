package mcpaws_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcpaws"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
	"github.com/mcpfamily/mcpfamily/mcpbroker/storetest"
)

// The tests in integ run the DynamoDB store against dynalite.

// configAt returns the config of a function whose AWS always gives one answer, and what it was last asked.
func configAt(t *testing.T, answer string) (mcpbroker.Config, *string) {
	asked := new(string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*asked = fmt.Sprint(r.Header, string(body))
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "secret",
		"AWS_SESSION_TOKEN": "session", "P_MCP_BROKER_TABLE": "grants", "P_MCP_BROKER_KEYS": "the-secret",
	} {
		t.Setenv(name, value)
	}
	config, err := mcpaws.BrokerConfigFromEnv("P_")
	if err != nil {
		t.Fatal(err)
	}
	return config, asked
}

func TestKeysComeFromTheSecret(t *testing.T) {
	config, asked := configAt(t, `{"SecretString": "new old"}`)
	keys, err := config.Keys(t.Context())
	for _, want := range []string{"GetSecretValue", `"the-secret"`, "Credential=ID/", "/eu-west-1/", "[session]"} {
		if keys != "new old" || err != nil || !strings.Contains(*asked, want) {
			t.Errorf("got %q, %v; want %s in %s", keys, err, want, *asked)
		}
	}
}

func TestAReadIsConsistentAndWhole(t *testing.T) {
	for answer, want := range map[string]string{
		`{"UnprocessedKeys": {"grants": {"Keys": [{"id": {"S": "a"}}]}}}`: "throttling",
		`{"Responses": {"grants": [{"id": {"S": "a"}}]}}`:                 "not one of the broker's rows",
		// Tables hold items like this one. Never change it.
		`{"Responses": {"grants": [{"id": {"S": "a"}, "version": {"N": "2"}, "data": {"B": "AQ=="}, "expiresAt": {"N": "9"}}]}}`: "[{2 [1] 19",
	} {
		config, asked := configAt(t, answer)
		if got := fmt.Sprint(config.Store.Get(t.Context(), "a")); !strings.Contains(got, want) || !strings.Contains(*asked, `"ConsistentRead":true`) {
			t.Errorf("got %s after asking %s", got, *asked)
		}
	}
}

func TestTheLocalStore(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("MCP_BROKER_LOCAL_DIR", dir)
	if err := os.WriteFile(filepath.Join(dir, "keys"), []byte("key"), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := mcpaws.BrokerConfigFromEnv("")
	if err != nil {
		t.Fatal(err)
	}
	if keys, err := config.Keys(t.Context()); keys != "key" {
		t.Errorf("the keys are %q, %v", keys, err)
	}
	storetest.Run(t, config.Store)

	t.Setenv("AWS_LAMBDA_INITIALIZATION_TYPE", "on-demand")
	if _, err := mcpaws.BrokerConfigFromEnv(""); !strings.Contains(fmt.Sprint(err), "in a real Lambda") {
		t.Errorf("in Lambda: %v", err)
	}
}

func TestMissingVariablesAreNamed(t *testing.T) {
	_, brokerErr := mcpaws.BrokerConfigFromEnv("P_")
	_, poolErr := mcpaws.UserPoolFromEnv("P_")
	if got := fmt.Sprint(brokerErr, poolErr); !strings.Contains(got, "P_MCP_BROKER_TABLE") || !strings.Contains(got, "P_MCP_USER_POOL_ISSUER") {
		t.Error(got)
	}
	t.Setenv("MCP_USER_POOL_ISSUER", "https://login.example.com")
	t.Setenv("MCP_USER_POOL_CLIENT_ID", "client")
	if p, err := mcpaws.UserPoolFromEnv(""); err != nil || p.Issuer != "https://login.example.com" || p.Client.ID != "client" {
		t.Errorf("%+v, %v", p, err)
	}
}
