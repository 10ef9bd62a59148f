package mcproutes

import "strings"

// EndpointPath is one concrete MCP endpoint. It is comparable, and so can be a
// map key. Identifiers that its kind does not have are empty.
type EndpointPath struct {
	Kind            EndpointKind
	ClientNamespace string
	PartnerID       string
	AgentID         string
}

// Validate returns a [*FieldError] unless the kind is one of the contract's and
// the endpoint has exactly that kind's identifiers, each of them valid.
func (e EndpointPath) Validate() error {
	var hasPartner, hasAgent bool
	switch e.Kind {
	case EndpointKindNamespace:
	case EndpointKindPartnerNamespace:
		hasPartner = true
	case EndpointKindAgent:
		hasAgent = true
	case EndpointKindPartnerAgent:
		hasPartner, hasAgent = true, true
	default:
		return &FieldError{Field: "kind", Value: string(e.Kind), Detail: useContractKind, Err: ErrUnknownKind}
	}
	if err := ValidateIdentifier(ParamClientNamespace, e.ClientNamespace); err != nil {
		return err
	}
	if err := e.Kind.validateOptional(ParamPartnerID, e.PartnerID, hasPartner); err != nil {
		return err
	}
	return e.Kind.validateOptional(ParamAgentID, e.AgentID, hasAgent)
}

const useContractKind = "use namespace, partner_namespace, agent or partner_agent"

func (k EndpointKind) validateOptional(name, value string, wanted bool) error {
	switch {
	case wanted:
		return ValidateIdentifier(name, value)
	case value != "":
		return &FieldError{
			Field:  name,
			Value:  value,
			Detail: "the kind " + string(k) + " has none; leave it empty or change the kind",
			Err:    ErrUnexpectedIdentifier,
		}
	}
	return nil
}

// ValidateIdentifier applies the contract's rule for identifiers to the value
// of any pattern's variable: it has no slash, and is not empty, "." or ".."
// once ASCII white space is trimmed. The error is a [*FieldError] for name.
func ValidateIdentifier(name, value string) error {
	var detail string
	switch trimmed := trimSpace(value); {
	case trimmed == "":
		detail = "it is blank; give it a value"
	case trimmed == "." || trimmed == "..":
		detail = "a dot segment would name another path; choose another value"
	case strings.IndexByte(value, '/') >= 0:
		detail = "it must be one path segment; remove the slash"
	default:
		return nil
	}
	return &FieldError{Field: name, Value: value, Detail: detail, Err: ErrInvalidIdentifier}
}

// MCPPath returns the path that MCP clients call.
func (e EndpointPath) MCPPath() (string, error) { return e.build(asMCP) }

// ProtectedResourcePath returns the path of the endpoint's RFC 9728 metadata.
func (e EndpointPath) ProtectedResourcePath() (string, error) { return e.build(asProtectedResource) }

// OAuthAuthorizationServerPath returns the path of the endpoint's RFC 8414 metadata.
func (e EndpointPath) OAuthAuthorizationServerPath() (string, error) { return e.build(asDiscovery) }

// OAuthAuthorizePath returns the path of the endpoint's authorization endpoint.
func (e EndpointPath) OAuthAuthorizePath() (string, error) { return e.build(asAuthorize) }

// OAuthTokenPath returns the path of the endpoint's token endpoint.
func (e EndpointPath) OAuthTokenPath() (string, error) { return e.build(asToken) }

// OAuthRegisterPath returns the path of the endpoint's client registration endpoint.
// It is from the contract's second version.
func (e EndpointPath) OAuthRegisterPath() (string, error) { return e.build(asRegister) }

// OAuthAuthorizationServerSuffixPath returns the path of the endpoint's RFC 8414
// metadata with the well-known name last.
func (e EndpointPath) OAuthAuthorizationServerSuffixPath() (string, error) {
	return e.build(asSuffixDiscovery)
}

// build needs no normalizing, because a valid endpoint's path is already
// normal. That lets one concatenation, and so one allocation, do the job.
func (e EndpointPath) build(d derivation) (string, error) {
	if err := e.Validate(); err != nil {
		return "", err
	}
	var partners, agents string
	if e.PartnerID != "" {
		partners = partnersInfix
	}
	if e.AgentID != "" {
		agents = agentsInfix
	}
	return d.prefix + "/" + e.ClientNamespace + partners + e.PartnerID + agents + e.AgentID + mcpSuffix + d.suffix, nil
}
