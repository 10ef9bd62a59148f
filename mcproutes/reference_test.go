package mcproutes_test

import (
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// This file is the specification's second implementation. It follows the text
// step by step, shares nothing with the package, and does not try to be fast.

var refPatterns = map[mcproutes.EndpointKind]string{
	"namespace":         "/{client_namespace}/mcp",
	"partner_namespace": "/{client_namespace}/partners/{partner_id}/mcp",
	"agent":             "/{client_namespace}/agents/{agent_id}/mcp",
	"partner_agent":     "/{client_namespace}/partners/{partner_id}/agents/{agent_id}/mcp",
}

const (
	refResourcePrefix = "/.well-known/oauth-protected-resource"
	refServerPrefix   = "/.well-known/oauth-authorization-server"
)

func refTrim(s string) string {
	spaces := []byte{0x09, 0x0A, 0x0B, 0x0C, 0x0D, 0x20}
	for s != "" && slices.Contains(spaces, s[0]) {
		s = s[1:]
	}
	for s != "" && slices.Contains(spaces, s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func refSegments(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(s string) bool { return s == "" })
}

func refNormalize(path string) string {
	var kept []string
	for _, segment := range refSegments(refTrim(path)) {
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		}
	}
	return "/" + strings.Join(kept, "/")
}

// refDerive returns the protected-resource, discovery, authorize, token and
// suffix discovery paths.
func refDerive(path string) [5]string {
	resource := strings.TrimSuffix(refNormalize(path), "/")
	server := refServerPrefix + resource
	return [5]string{
		refResourcePrefix + resource, server, server + "/authorize", server + "/token", resource + refServerPrefix,
	}
}

func refInverse(path string) (string, bool) {
	segments := refSegments(refNormalize(path))
	if len(segments) < 2 || "/"+segments[0]+"/"+segments[1] != refResourcePrefix {
		return "", false
	}
	return refNormalize("/" + strings.Join(segments[2:], "/")), true
}

func refIdentifiers(e *mcproutes.EndpointPath) map[string]*string {
	return map[string]*string{
		"{client_namespace}": &e.ClientNamespace, "{partner_id}": &e.PartnerID, "{agent_id}": &e.AgentID,
	}
}

func refValid(e mcproutes.EndpointPath) bool {
	pattern, valid := refPatterns[e.Kind]
	for variable, value := range refIdentifiers(&e) {
		if !strings.Contains(pattern, variable) {
			valid = valid && *value == ""
		} else if strings.Contains(*value, "/") || slices.Contains([]string{"", ".", ".."}, refTrim(*value)) {
			valid = false
		}
	}
	return valid
}

func refBuild(e mcproutes.EndpointPath) string {
	segments := refSegments(refPatterns[e.Kind])
	for i, segment := range segments {
		if value, ok := refIdentifiers(&e)[segment]; ok {
			segments[i] = *value
		}
	}
	return "/" + strings.Join(segments, "/")
}

func refFit(segments []string) (mcproutes.EndpointPath, bool) {
	for kind, pattern := range refPatterns {
		if strings.Count(pattern, "/") != len(segments) {
			continue
		}
		e, fits := mcproutes.EndpointPath{Kind: kind}, true
		for i, want := range refSegments(pattern) {
			if value, ok := refIdentifiers(&e)[want]; ok {
				*value = segments[i]
			} else if segments[i] != want {
				fits = false
			}
		}
		if fits {
			return e, true
		}
	}
	return mcproutes.EndpointPath{}, false
}

func refParse(path string) (mcproutes.EndpointPath, error) {
	e, fits := refFit(refSegments(refTrim(path)))
	if !fits {
		e, fits = refFit(refSegments(refNormalize(path)))
	}
	if !fits {
		return mcproutes.EndpointPath{}, mcproutes.ErrNotMCPPath
	}
	if !refValid(e) {
		return mcproutes.EndpointPath{}, mcproutes.ErrInvalidIdentifier
	}
	return e, nil
}
