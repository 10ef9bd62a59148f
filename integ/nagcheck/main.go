// Command nagcheck runs cdk-nag's AwsSolutions pack over template files, and fails
// on any error or warning. It is a module of its own, so that the library's users
// do not download cdk-nag.
package main

import (
	"fmt"
	"os"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cloudformationinclude"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

func main() {
	if findings := check(os.Args[1:]); len(findings) > 0 {
		for _, finding := range findings {
			fmt.Println(finding)
		}
		os.Exit(1)
	}
}

func check(templates []string) (findings []string) {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	for i, template := range templates {
		// The included template has its own rule about the bootstrap version.
		synthesizer := awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{
			GenerateBootstrapVersionRule: jsii.Bool(false),
		})
		stack := awscdk.NewStack(app, jsii.String("Template"+strconv.Itoa(i)), &awscdk.StackProps{Synthesizer: synthesizer})
		cloudformationinclude.NewCfnInclude(stack, jsii.String("Included"),
			&cloudformationinclude.CfnIncludeProps{TemplateFile: &template})
	}
	for _, stack := range *app.Synth(nil).Stacks() {
		for _, message := range *stack.Messages() {
			if message.Level != cxapi.SynthesisMessageLevel_INFO {
				findings = append(findings, fmt.Sprint(*message.Id, ": ", message.Entry.Data))
			}
		}
	}
	return findings
}
