package integ_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpaws"
	"github.com/mcpfamily/mcpfamily/mcpbroker/storetest"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// serveBroker is the whole chain, over a provider that has registration turned off.
func serveBroker(t *testing.T, tokenLifetime string) (baseURL, issuer string) {
	t.Helper()
	return serveBrokerWith(t, tokenLifetime, synthesized(t, "broker"))
}

func serveBrokerWith(t *testing.T, tokenLifetime string, args ...string) (baseURL, issuer string) {
	t.Helper()
	issuer = startProvider(t, "closed")
	return serve(t, append(args, "--env", "OAUTH_ISSUER="+issuer, "--env", "OAUTH_CLIENT_ID=broker",
		"--env", "OAUTH_CLIENT_SECRET=a-secret-for-development", "--env", "TOKEN_LIFETIME="+tokenLifetime)...), issuer
}

// Most clients are given a short token, and wait for it to run out.
const (
	shortLifetime = "4s"
	waitSeconds   = "5.2"
)

// wantLoginAndRefresh runs a client that calls whoami before and after its first token runs out,
// with the same function behind each door.
func wantLoginAndRefresh(t *testing.T, tokenLifetime string, run func(endpoint string) []caller) {
	baseURL, issuer := serveBroker(t, tokenLifetime)
	wantLoginAndRefreshAt(t, baseURL, issuer, run)
	baseURL, issuer = serveBrokerWith(t, tokenLifetime, "--bootstrap", built(t, "./examples/broker/function"),
		synthesizeBehind(t, streamingDoor, mcproutes.Family{Broker: true}))
	wantLoginAndRefreshAt(t, baseURL, issuer, run)
}

func wantLoginAndRefreshAt(t *testing.T, baseURL, issuer string, run func(endpoint string) []caller) {
	want := caller{User: "dev-user", Tenant: "acme", Agent: "bot"}
	if got := run(baseURL + "/acme/agents/bot/mcp"); !slices.Equal(got, []caller{want, want}) {
		t.Errorf("whoami said %+v", got)
	}
	// Without this, a second login could pass for a refresh.
	seen := decode[map[string]struct{ Logins, Refreshes int }](t, send(t, "GET", issuer+"/activity").body)["broker"]
	if seen.Logins != 1 || seen.Refreshes == 0 {
		t.Errorf("the provider saw %+v", seen)
	}
}

func TestClientsLogInThroughTheBroker(t *testing.T) {
	t.Run("the Go SDK", func(t *testing.T) {
		// Go's oauth2 package gives a token up ten seconds early.
		wantLoginAndRefresh(t, "11s", func(endpoint string) []caller { return goClient(t, endpoint, "go", false) })
	})
	t.Run("TypeScript", func(t *testing.T) {
		wantLoginAndRefresh(t, "15m", func(endpoint string) []caller { return typeScriptClient(t, endpoint, "ts", false) })
	})
	t.Run("mcp-remote", func(t *testing.T) {
		wantLoginAndRefresh(t, shortLifetime, func(endpoint string) []caller { return throughMCPRemote(t, endpoint) })
	})
}

// beTheUser logs in at each authorization URL that a program prints, and then visits the
// program's own callback. It returns all that was printed.
func beTheUser(t *testing.T, printed io.Reader) (transcript string) {
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		transcript += lines.Text() + "\n"
		_, address, _ := strings.Cut(lines.Text(), "http://")
		if !strings.Contains(address, "/authorize?") {
			continue
		}
		end, err := browse(t.Context(), "http://"+strings.Fields(address)[0])
		if err != nil {
			t.Error(err)
		} else if response, err := http.Get(end.String()); err == nil {
			_ = response.Body.Close()
		}
	}
	return transcript
}

func throughMCPRemote(t *testing.T, endpoint string) (answers []caller) {
	proxy := command(t, installed(t, "integ/node/node_modules/.bin/mcp-remote"), endpoint, "--host", "127.0.0.1")
	// It opens the login in a browser, for which a program that does nothing stands in.
	proxy.Env = append(proxy.Env, "MCP_REMOTE_CONFIG_DIR="+t.TempDir(), "BROWSER="+must(exec.LookPath("true")))
	printed, transcript := must(proxy.StderrPipe()), make(chan string, 1)
	go func() { transcript <- beTheUser(t, printed) }()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1.0.0"}, nil)
	session, err := client.Connect(withinAMinute(t), &mcp.CommandTransport{Command: proxy}, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, <-transcript)
	}
	defer func() {
		_ = session.Close()
		if log := <-transcript; t.Failed() {
			t.Log(log)
		}
	}()
	for _, wait := range []time.Duration{0, must(time.ParseDuration(waitSeconds + "s"))} {
		time.Sleep(wait)
		result, err := session.CallTool(withinAMinute(t), &mcp.CallToolParams{Name: "whoami"})
		if err != nil {
			t.Fatal(err)
		}
		answers = append(answers, decode[caller](t, string(must(json.Marshal(result.StructuredContent)))))
	}
	return answers
}

func TestAUserOfAnotherTenantGetsAPageThatSaysSo(t *testing.T) {
	baseURL, _ := serveBroker(t, "15m")
	if _, _, err := goLogin(t, baseURL+"/globex/mcp", "go", false); err == nil || !strings.Contains(err.Error(), "has no access") {
		t.Errorf("the login gave %v", err)
	}
}

func TestTheDynamoDBStore(t *testing.T) {
	address := start(t, script(t, "dynamodb"), "http://127.0.0.1")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": address, "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"MCP_BROKER_TABLE": "grants", "MCP_BROKER_KEYS": "unused",
	} {
		t.Setenv(name, value)
	}
	store := must(mcpaws.BrokerConfigFromEnv("")).Store
	if _, err := store.Get(t.Context(), "a"); err == nil {
		t.Error("a missing table passed for an empty one")
	}

	createTable(t, address, "grants")
	storetest.Run(t, store)
}

// createTable makes a table in dynalite, as a server would deploy it.
func createTable(t *testing.T, address, name string) {
	credentials := func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
	}
	client := dynamodb.New(dynamodb.Options{
		BaseEndpoint: &address, Region: "eu-west-1", Credentials: aws.CredentialsProviderFunc(credentials),
	})
	must(client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName:            &name,
		BillingMode:          types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("id"), AttributeType: types.ScalarAttributeTypeS}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("id"), KeyType: types.KeyTypeHash}},
	}))
	soon := func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = time.Millisecond, 50*time.Millisecond
	}
	must(0, dynamodb.NewTableExistsWaiter(client, soon).Wait(t.Context(), &dynamodb.DescribeTableInput{TableName: &name}, time.Minute))
}
