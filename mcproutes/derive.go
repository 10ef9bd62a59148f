package mcproutes

import (
	"path"
	"strings"
)

// A derivation is the text that goes around a resource path to give one of its
// OAuth paths.
type derivation struct{ prefix, suffix string }

var (
	asMCP               = derivation{}
	asProtectedResource = derivation{prefix: ProtectedResourcePrefix}
	asDiscovery         = derivation{prefix: AuthorizationServerPrefix}
	asSuffixDiscovery   = derivation{suffix: AuthorizationServerPrefix}
	asAuthorize         = derivation{prefix: AuthorizationServerPrefix, suffix: "/authorize"}
	asToken             = derivation{prefix: AuthorizationServerPrefix, suffix: "/token"}
	asRegister          = derivation{prefix: AuthorizationServerPrefix, suffix: "/register"}
	asRevoke            = derivation{prefix: AuthorizationServerPrefix, suffix: "/revoke"}
)

func (d derivation) of(resourcePath string) string {
	resource := normalize(resourcePath)
	if resource == "/" {
		resource = ""
	}
	return d.prefix + resource + d.suffix
}

// ProtectedResourcePathForResourcePath returns the path of a resource's
// protected-resource metadata (RFC 9728).
func ProtectedResourcePathForResourcePath(resourcePath string) string {
	return asProtectedResource.of(resourcePath)
}

// ProtectedResourcePathFromMCPPath is [ProtectedResourcePathForResourcePath]
// under the contract's second name for it.
func ProtectedResourcePathFromMCPPath(mcpPath string) string {
	return asProtectedResource.of(mcpPath)
}

// AuthorizationServerPathForResourcePath returns the path of a resource's
// authorization-server metadata (RFC 8414).
func AuthorizationServerPathForResourcePath(resourcePath string) string {
	return asDiscovery.of(resourcePath)
}

// AuthorizationAuthorizePathForResourcePath returns the path of a resource's
// authorization endpoint.
func AuthorizationAuthorizePathForResourcePath(resourcePath string) string {
	return asAuthorize.of(resourcePath)
}

// AuthorizationTokenPathForResourcePath returns the path of a resource's token
// endpoint.
func AuthorizationTokenPathForResourcePath(resourcePath string) string {
	return asToken.of(resourcePath)
}

// AuthorizationRegisterPathForResourcePath returns the path of a resource's client
// registration endpoint. It is from the contract's second version.
func AuthorizationRegisterPathForResourcePath(resourcePath string) string {
	return asRegister.of(resourcePath)
}

// AuthorizationServerSuffixPathForResourcePath returns the discovery path that
// has the well-known name after the resource, where some clients look for it.
func AuthorizationServerSuffixPathForResourcePath(resourcePath string) string {
	return asSuffixDiscovery.of(resourcePath)
}

// ResourcePathFromProtectedResourcePath is the inverse of
// [ProtectedResourcePathForResourcePath]. For a path outside
// [ProtectedResourcePrefix] it returns a [*PathError] that wraps
// [ErrNotProtectedResourcePath].
func ResourcePathFromProtectedResourcePath(protectedResourcePath string) (string, error) {
	resource, ok := strings.CutPrefix(normalize(protectedResourcePath), ProtectedResourcePrefix)
	if !ok || (resource != "" && resource[0] != '/') {
		return "", &PathError{
			Path:   protectedResourcePath,
			Detail: "it must be " + ProtectedResourcePrefix + " or a path under it",
			Err:    ErrNotProtectedResourcePath,
		}
	}
	return normalize(resource), nil
}

// normalize follows the contract, by which doing it twice can differ from doing it once, as for "/a /".
func normalize(rawPath string) string {
	trimmed := trimSpace(rawPath)
	if !strings.HasPrefix(trimmed, "/") {
		trimmed = "/" + trimmed
	}
	return path.Clean(trimmed)
}

// trimSpace trims the contract's six code points. strings.TrimSpace would also
// take Unicode spaces, which are part of an identifier.
func trimSpace(s string) string {
	return strings.Trim(s, "\t\n\v\f\r ")
}
