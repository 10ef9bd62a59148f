// Package pkce knows the syntax of RFC 7636's values. It uses no regular expression,
// since one with these counts takes a millisecond of every cold start to compile.
package pkce

import "strings"

const base64URL = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

// IsS256Challenge reports whether text can be a SHA-256 digest in base64url.
func IsS256Challenge(text string) bool {
	return len(text) == 43 && strings.Trim(text, base64URL) == ""
}

// IsVerifier reports whether text is a code verifier.
func IsVerifier(text string) bool {
	return 43 <= len(text) && len(text) <= 128 && strings.Trim(text, base64URL+".~") == ""
}
