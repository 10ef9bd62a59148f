package mcproutes

import (
	"slices"
	"strings"
)

// textVersion starts the text form. Deployed functions read that form, so an
// existing version's meaning never changes.
const textVersion = "v1"

var oauthNames = []string{OAuthFull: "full", OAuthProtectedResource: "resource", OAuthNone: "none"}

// MarshalText returns the family's text form: a version, then each setting that
// is not the default, as in "v1;kinds=agent;patterns=/mcp;oauth=resource;root;preflight".
// The other settings are "broker", "callback=/back", "shared=/mcp" and "oauth=none".
// It fails for a family that has no [Family.Table].
func (f Family) MarshalText() ([]byte, error) {
	if _, err := f.Table(); err != nil {
		return nil, err
	}
	var kinds []string
	for _, p := range contractPatterns {
		if slices.Contains(f.Kinds, p.kind) {
			kinds = append(kinds, string(p.kind))
		}
	}
	fields := []string{textVersion}
	if len(kinds) > 0 {
		fields = append(fields, "kinds="+strings.Join(kinds, ","))
	}
	// A valid pattern has no comma or semicolon, so nothing needs escaping.
	if len(f.Patterns) > 0 {
		fields = append(fields, "patterns="+strings.Join(f.Patterns, ","))
	}
	if f.OAuth != OAuthFull {
		fields = append(fields, "oauth="+f.OAuth.String())
	}
	if f.RootDiscovery {
		fields = append(fields, "root")
	}
	if f.Preflight {
		fields = append(fields, "preflight")
	}
	if f.Broker {
		fields = append(fields, "broker")
	}
	if f.CallbackPath != "" {
		fields = append(fields, "callback="+f.CallbackPath)
	}
	if f.SharedPath != "" {
		fields = append(fields, "shared="+f.SharedPath)
	}
	return []byte(strings.Join(fields, ";")), nil
}

// UnmarshalText reads what [Family.MarshalText] wrote. It refuses a version or
// a setting that it does not know, and leaves f unchanged on any error.
func (f *Family) UnmarshalText(text []byte) error {
	const upgrade = "; if a newer mcpfamily wrote this text, upgrade the program that reads it"
	fields := strings.Split(trimSpace(string(text)), ";")
	if fields[0] != textVersion {
		return invalidFamily("version", fields[0], "the text must start with "+textVersion+upgrade)
	}
	var read Family
	seen := map[string]bool{}
	for _, field := range fields[1:] {
		name, value, _ := strings.Cut(field, "=")
		switch {
		case seen[name]:
			return invalidFamily("setting", field, "it appears twice; remove one")
		case name == "kinds":
			for kind := range strings.SplitSeq(value, ",") {
				read.Kinds = append(read.Kinds, EndpointKind(kind))
			}
		case name == "patterns":
			read.Patterns = strings.Split(value, ",")
		case name == "oauth" && slices.Contains(oauthNames, value):
			read.OAuth = OAuthRoutes(slices.Index(oauthNames, value))
		case field == "root":
			read.RootDiscovery = true
		case field == "preflight":
			read.Preflight = true
		case field == "broker":
			read.Broker = true
		case name == "callback" && value != "":
			read.CallbackPath = value
		case name == "shared" && value != "":
			read.SharedPath = value
		default:
			return invalidFamily("setting", field,
				"use kinds=, patterns=, oauth=full|resource|none, root, preflight, broker, callback= or shared="+upgrade)
		}
		seen[name] = true
	}
	if _, err := read.Table(); err != nil {
		return err
	}
	*f = read
	return nil
}
