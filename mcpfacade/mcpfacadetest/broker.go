package mcpfacadetest

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcproutes"
	"golang.org/x/oauth2"
)

// redirectURI is never fetched: a login ends at the redirect that names it.
const redirectURI = "http://127.0.0.1/callback"

// logInAtBroker goes through a whole login, since only the broker can make its tokens.
func (s *Server) logInAtBroker(ctx context.Context, endpoint mcpfacade.Endpoint, user User) (string, error) {
	registered, err := oauthex.RegisterClient(ctx, s.URL+mcproutes.AuthorizationRegisterPathForResourcePath(endpoint.Path),
		&oauthex.ClientRegistrationMetadata{
			ClientName: clientID, RedirectURIs: []string{redirectURI}, TokenEndpointAuthMethod: "none",
		}, nil)
	if err != nil {
		return "", err
	}
	client := oauth2.Config{ClientID: registered.ClientID, RedirectURL: redirectURI, Scopes: user.Scopes}
	client.Endpoint = oauth2.Endpoint{
		AuthURL:   s.URL + mcproutes.AuthorizationAuthorizePathForResourcePath(endpoint.Path),
		TokenURL:  s.URL + mcproutes.AuthorizationTokenPathForResourcePath(endpoint.Path),
		AuthStyle: oauth2.AuthStyleInParams,
	}
	verifier := oauth2.GenerateVerifier()
	hint := s.Provider.running.Hint(user.at(endpoint))
	code, err := s.consent(ctx, client.AuthCodeURL("", oauth2.S256ChallengeOption(verifier)), hint)
	if err != nil {
		return "", err
	}
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

// requestField finds the one value that every consent page must send back.
var requestField = regexp.MustCompile(`name="request"\s+value="([^"]+)"|value="([^"]+)"\s+name="request"`)

// consent is the user's browser. It allows on the consent page, and tells the provider who it is.
func (s *Server) consent(ctx context.Context, authorizeURL, hint string) (code string, err error) {
	jar, _ := cookiejar.New(nil) // it never fails
	browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		switch address := next.URL.String(); {
		case strings.HasPrefix(address, redirectURI):
			code = next.URL.Query().Get("code")
			return http.ErrUseLastResponse
		case strings.HasPrefix(address, s.Provider.Issuer+"/"):
			next.URL.RawQuery += "&login_hint=" + hint
		}
		return nil
	}}
	page, err := visit(ctx, browser, http.MethodGet, authorizeURL, nil)
	if field := requestField.FindStringSubmatch(page); field != nil {
		action, _, _ := strings.Cut(authorizeURL, "?")
		form := url.Values{"answer": {"allow"}, "request": {html.UnescapeString(field[1] + field[2])}}
		page, err = visit(ctx, browser, http.MethodPost, action, form)
	}
	if err == nil && code == "" {
		err = fmt.Errorf("the broker refused the login: %s", page)
	}
	return code, err
}

// visit returns the status, any Location, and the page that a request ends at.
func visit(ctx context.Context, browser *http.Client, method, address string, form url.Values) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := browser.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return response.Status + " " + response.Header.Get("Location") + "\n" + string(page), err
}
