package mcpcdk

import (
	"net/url"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

func hasToken(s string) bool { return tokenMarker.MatchString(s) }

// differs reports whether two values are both known, and are not the same.
func differs(value *string, other func() *string) bool {
	if hasToken(*value) {
		return false
	}
	second := *other()
	return !hasToken(second) && second != *value
}

// referencedBy returns the constructs whose attributes the tokens in s stand for.
func referencedBy(s string) (targets []constructs.IConstruct) {
	for _, marker := range tokenMarker.FindAllString(s, -1) {
		if reference, ok := awscdk.Tokenization_ReverseCompleteString(&marker).(awscdk.Reference); ok {
			targets = append(targets, reference.Target())
		}
	}
	return targets
}

// escapeSegment escapes an identifier for a URL's path, and leaves its tokens whole.
func escapeSegment(identifier string) (escaped string) {
	done := 0
	for _, span := range tokenMarker.FindAllStringIndex(identifier, -1) {
		escaped += url.PathEscape(identifier[done:span[0]]) + identifier[span[0]:span[1]]
		done = span[1]
	}
	return escaped + url.PathEscape(identifier[done:])
}
