package mcpcdktest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"strings"
)

var (
	sha256Text = regexp.MustCompile(`[0-9a-f]{64}`)
	// A version's logical ID ends in a hash of the function. The name of an
	// output that exports the version ends in a hash of that ID.
	versionID = regexp.MustCompile(`(CurrentVersion[0-9A-F]{8})[0-9a-f]{32}(?:((?:Version|FunctionArn)?)[0-9A-F]{8})?`)
	// A pipeline runs: publish "HASH:DESTINATION-SUFFIX", where the suffix is a hash of the hash.
	publishedAsset = regexp.MustCompile(`( publish \\*")(?:ASSETHASH|[0-9a-f]{64})(:[\w-]+?)(?:-[0-9a-f]{8})?(\\*")`)
)

// mask returns a template without what changes when nothing of the user's
// infrastructure did. Masking twice changes nothing, so a stored snapshot goes
// through it too.
func mask(data []byte, assetHashes map[string]bool) (template, error) {
	data = sha256Text.ReplaceAllFunc(data, func(hash []byte) []byte {
		if assetHashes[string(hash)] {
			return []byte("ASSETHASH")
		}
		return hash
	})
	data = publishedAsset.ReplaceAll(data, []byte("${1}ASSETHASH${2}${3}"))
	data = versionID.ReplaceAll(data, []byte("${1}CODEHASH${2}"))

	var document template
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) || document == nil {
		return nil, errors.New("it is not one JSON object")
	}
	dropCDKMetadata(document)
	return document, nil
}

func dropCDKMetadata(template map[string]any) {
	resources, _ := template["Resources"].(map[string]any)
	if resources == nil {
		template["Resources"] = map[string]any{}
	}
	for id, body := range resources {
		resource, _ := body.(map[string]any)
		if resource["Type"] == "AWS::CDK::Metadata" {
			delete(resources, id)
		}
		dropFrom(resource, "Metadata", "aws:cdk:", "aws:asset:")
	}
	dropFrom(template, "Conditions", "CDKMetadataAvailable")
	dropFrom(template, "Parameters", "BootstrapVersion")
	dropFrom(template, "Rules", "CheckBootstrapVersion")
}

// dropFrom removes a section's entries by name, or by a prefix that ends in a
// colon, and then the section if it is empty.
func dropFrom(parent map[string]any, section string, names ...string) {
	entries, isObject := parent[section].(map[string]any)
	for _, name := range names {
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return key == name || (strings.HasSuffix(name, ":") && strings.HasPrefix(key, name))
		})
	}
	if isObject && len(entries) == 0 {
		delete(parent, section)
	}
}
