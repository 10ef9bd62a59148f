package mcpbroker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"

	"github.com/mcpfamily/mcpfamily/mcpaws"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func ExampleNew() {
	var config mcpfacade.Config // from mcpfacade.ConfigFromEnv, with a Handler, a Provider and Permit

	settings, err := mcpaws.BrokerConfigFromEnv("") // the table and the key that were deployed
	if err != nil {
		log.Fatal(err)
	}
	if config.Broker, err = mcpbroker.New(settings); err != nil {
		log.Fatal(err)
	}
}

func exampleSettings() mcpbroker.Config {
	return mcpbroker.Config{
		Store:        mcpbroker.NewMemoryStore(),
		Keys:         func(context.Context) (string, error) { return os.Getenv("ROOT_KEYS"), nil },
		AllowAnyUser: true,
	}
}

func ExampleClient_machine() {
	settings, secret := exampleSettings(), "read this from your secret store"

	settings.Clients = []mcpbroker.Client{
		{ID: "nightly-report", Secret: secret, Endpoints: []string{"/acme/mcp"}, Scopes: []string{"mcp"}},
	}

	_, err := mcpbroker.New(settings)
	fmt.Println(err)
	// Output: <nil>
}

func Example_providers() {
	id, secret, directoryID, org := "client-id", "client-secret", "directory-id", "acme"
	config := mcpfacade.Config{
		Family: mcproutes.Family{Broker: true}, BaseURL: "https://mcp.example.com", Handler: http.NotFoundHandler(),
	}
	start := func() {
		config.Broker, _ = mcpbroker.New(exampleSettings())
		_, err := mcpfacade.New(config)
		fmt.Println(config.Provider.Issuer, err)
	}

	config.Provider = &mcpfacade.Provider{
		Issuer: "https://login.microsoftonline.com/" + directoryID + "/v2.0",
		Client: &mcpfacade.ProviderClient{ID: id, Secret: secret},
	}
	start()

	config.Provider = &mcpfacade.Provider{
		Issuer: "https://" + org + ".okta.com",
		Client: &mcpfacade.ProviderClient{ID: id, Secret: secret, Scopes: []string{"email", "groups", "offline_access"}},
	}
	start()

	config.Provider = &mcpfacade.Provider{
		Issuer:          "https://accounts.google.com",
		Client:          &mcpfacade.ProviderClient{ID: id, Secret: secret},
		AuthorizeParams: map[string]string{"access_type": "offline", "prompt": "consent"},
	}
	start()

	config.Provider = &mcpfacade.Provider{
		Issuer: "https://github.com/login/oauth",
		Client: &mcpfacade.ProviderClient{
			ID: id, Secret: secret,
			AuthorizeURL: "https://github.com/login/oauth/authorize",
			TokenURL:     "https://github.com/login/oauth/access_token",
			Identify:     gitHubUser,
		},
	}
	start()
	// Output:
	// https://login.microsoftonline.com/directory-id/v2.0 <nil>
	// https://acme.okta.com <nil>
	// https://accounts.google.com <nil>
	// https://github.com/login/oauth <nil>
}

func gitHubUser(ctx context.Context, accessToken string) (map[string]any, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.github.com/user", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+accessToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return nil, mcpfacade.ErrInvalidToken // the user has revoked it, so the grant ends
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GitHub answered %s", response.Status)
	}
	var user struct {
		ID    int64  `json:"id"`
		Login string `json:"login"`
	}
	if err := json.NewDecoder(response.Body).Decode(&user); err != nil {
		return nil, err
	}
	return map[string]any{"sub": strconv.FormatInt(user.ID, 10), "login": user.Login}, nil
}
