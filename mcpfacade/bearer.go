package mcpfacade

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// codeNoToken is the error of the request that starts each login.
const codeNoToken = "unauthorized"

// checkBearer returns the claims of a request that may use the call's endpoint.
func (f *facade) checkBearer(c *call, header http.Header) (*Claims, *failure) {
	values := header["Authorization"]
	if len(values) > 1 {
		return nil, f.refuseToken(c, invalidRequest("send one Authorization header"))
	}
	token, sent := bearerToken(values)
	if !sent {
		return nil, f.challenge(c, refuse(http.StatusUnauthorized, codeNoToken, "this endpoint needs a bearer token"))
	}

	claims, err := f.auth.verify(c, token)
	if errors.Is(err, ErrInvalidToken) {
		reason, _ := errors.AsType[refusal](err)
		description := cmp.Or(string(reason), "the token is not valid")
		return nil, f.refuseToken(c, refuse(http.StatusUnauthorized, "invalid_token", description))
	}
	if err != nil {
		return nil, unavailable("the token could not be checked with the provider", err)
	}

	notes := c.notes()
	notes.Issuer, notes.User, notes.Client = claims.Issuer, claims.Subject, claims.ClientID

	for _, scope := range c.provider.RequiredScopes {
		if !slices.Contains(claims.Scopes, scope) {
			return nil, f.refuseScopes(c, []string{scope}, c.provider.resourceScopes())
		}
	}
	if failed := f.checkMembership(c, claims); failed != nil {
		return nil, failed
	}
	return claims, nil
}

func bearerToken(authorization []string) (token string, sent bool) {
	if len(authorization) == 0 {
		return "", false
	}
	scheme, token, _ := strings.Cut(authorization[0], " ")
	return strings.TrimSpace(token), token != "" && strings.EqualFold(scheme, "Bearer")
}

func (f *facade) checkMembership(c *call, claims *Claims) *failure {
	// The broker has asked already, and its tokens hold only some of the claims.
	if f.Permit == nil || f.Broker != nil {
		return nil
	}
	permitted, err := f.Permit(c, c.endpoint, claims)
	if err != nil {
		return unavailable("membership could not be checked", err)
	}
	if !permitted {
		f.Logger.WarnContext(c, "mcpfacade: Permit refused a user", "endpoint", c.endpoint.Path,
			"issuer", clip(claims.Issuer), "user", clip(claims.Subject), "client", clip(claims.ClientID))
		// Not insufficient_scope, which would send the client to log in again in vain.
		return f.challenge(c, refuse(http.StatusForbidden, "access_denied", "this user may not use this endpoint"))
	}
	return nil
}

func (f *facade) refuseScopes(c *call, missing, toAskFor []string) *failure {
	description := "the token lacks the scope " + strings.Join(missing, " and ")
	failed := refuse(http.StatusForbidden, "insufficient_scope", description)
	failed.scope = strings.Join(toAskFor, " ")
	return f.refuseToken(c, failed)
}

// refuseToken is challenge for a fault that RFC 6750 has an error code for.
func (f *facade) refuseToken(c *call, failed *failure) *failure {
	f.Logger.InfoContext(c, "mcpfacade: refused a token", "endpoint", c.endpoint.Path, "reason", failed.description)
	return f.challenge(c, failed, param("error", failed.code), param("error_description", failed.description))
}

// challenge gives a failure the header of RFC 6750 section 3.
func (f *facade) challenge(c *call, failed *failure, params ...string) *failure {
	if f.Family.OAuth == mcproutes.OAuthNone {
		params = append(params, param("realm", c.endpoint.URL))
	} else {
		params = append(params, param("resource_metadata", c.url(mcproutes.ProtectedResourcePathForResourcePath)))
	}
	if scope := cmp.Or(failed.scope, strings.Join(c.provider.resourceScopes(), " ")); scope != "" {
		params = append(params, param("scope", scope))
	}
	failed.challenge = "Bearer " + strings.Join(params, ", ")
	return failed
}

// param needs no escaping: URLs are escaped already, and scopes and descriptions
// are checked or fixed.
func param(name, value string) string { return name + `="` + value + `"` }
