package mcpcdk

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/constructs-go/constructs/v10"
)

// This file has everything that leans on what the CDK does but does not promise.
// internals_test.go fails when a CDK version does one of these things differently.

// tokenMarker is how the CDK writes a deploy-time value inside a string.
// Matching it here saves a round trip to Node for every string that we look at.
var tokenMarker = regexp.MustCompile(`\$\{Token\[[^\]]+\]\}`)

// resourceID is the ID of the L1 resource under an HttpRoute or an ApiMapping.
const resourceID = "Resource"

// The IDs of a REST API's output for its execute-api address, and of its logging role.
const (
	endpointOutputID = "Endpoint"
	loggingRoleID    = "CloudWatchRole"
)

// latestVersion ends the ARN of a function's LatestVersion().
const latestVersion = "$LATEST"

// followsFunction reports whether a version changes whenever its function does.
func followsFunction(version awslambda.IVersion) bool {
	return *version.Node().Id() == "CurrentVersion" || *version.Version() == latestVersion
}

// apiEndpoint is nil for an API that is imported without one, or has it turned off.
func apiEndpoint(api awsapigatewayv2.IHttpApi) *string {
	return unlessThrown(api.ApiEndpoint, "apiEndpoint is not")
}

// zoneName is nil for a zone that is imported by ID.
func zoneName(zone awsroute53.IHostedZone) *string {
	return unlessThrown(zone.ZoneName, "Cannot reference `zoneName`")
}

// unlessThrown calls a getter that throws when it has no answer, and has no way to
// be asked first. Any other panic goes on.
func unlessThrown(get func() *string, message string) *string {
	defer func() {
		if cause := recover(); cause != nil && !strings.Contains(fmt.Sprint(cause), message) {
			panic(cause)
		}
	}()
	return get()
}

// annotate calls AddWarningV2 or AddInfoV2 by reflection, because the CDK adds
// optional parameters to them. In Go each one is a new signature, so a direct call
// would compile against only some of the CDK versions that we support.
func annotate(method any, id, message string) {
	call := reflect.ValueOf(method)
	args := []reflect.Value{reflect.ValueOf(&id), reflect.ValueOf(&message)}
	for i := len(args); i < call.Type().NumIn(); i++ {
		args = append(args, reflect.Zero(call.Type().In(i)))
	}
	call.Call(args)
}

// isShown reports whether an annotation will be shown. The CDK does not say what has
// been acknowledged, but it keeps those messages out of a construct's metadata.
func isShown(on constructs.IConstruct, message string) bool {
	for _, entry := range *on.Node().Metadata() {
		if data, _ := entry.Data.(string); strings.HasPrefix(*entry.Type, "aws:cdk:") && strings.Contains(data, message) {
			return true
		}
	}
	return false
}

// renderTemplate returns a stack's template as synth is about to write it. It is
// whole during validation, when Aspects have run and references between stacks are
// made. No getter gives it, but a nested stack's synthesizer writes it and does
// nothing else, so a spare one writes a copy into dir.
func renderTemplate(stack awscdk.Stack, dir string) (template []byte, err error) {
	// The CDK will throw the same again, when it writes the template itself.
	defer func() {
		if cause := recover(); cause != nil {
			message, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
			err = fmt.Errorf("%s cannot be synthesized: %s", pathOf(stack), message)
		}
	}()
	synthesizer := awscdk.NewNestedStackSynthesizer(stack.Synthesizer())
	synthesizer.Bind(stack)
	synthesizer.Synthesize(&session{dir: &dir, assembly: cxapi.NewCloudAssemblyBuilder(&dir, nil)})
	return os.ReadFile(filepath.Join(dir, *stack.TemplateFile()))
}

// A session is an awscdk.ISynthesisSession that writes into one folder.
type session struct {
	dir      *string
	assembly cxapi.CloudAssemblyBuilder
}

func (s *session) Assembly() cxapi.CloudAssemblyBuilder   { return s.assembly }
func (s *session) Outdir() *string                        { return s.dir }
func (s *session) ValidateOnSynth() *bool                 { return nil }
func (s *session) SetAssembly(cxapi.CloudAssemblyBuilder) {}
func (s *session) SetOutdir(*string)                      {}
func (s *session) SetValidateOnSynth(*bool)               {}
