package mcpcdk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// AlarmOptions gives a server a dashboard and four alarms. It needs Topic.
type AlarmOptions struct {
	// Topic is told when an alarm goes off, and when it ends.
	Topic awssns.ITopic
	// These are how many in five minutes set an alarm off. The defaults are 5, 10 and 20.
	ServerErrors, Throttles, FailedLogins int
}

func (o *AlarmOptions) check(r refuser) {
	switch {
	case o == nil:
	case o.Topic == nil:
		r.refuse("Alarms.Topic", "is nil; give the SNS topic that the alarms go to")
	case min(o.ServerErrors, o.Throttles, o.FailedLogins) < 0:
		r.refuse("Alarms", "has the thresholds %d, %d and %d; give counts above zero, or 0 for the default",
			o.ServerErrors, o.Throttles, o.FailedLogins)
	}
}

// notInvoked is what the access log has for the integration's latency if the gateway answered itself.
const notInvoked = `"-"`

// addAlarms reads the gateway's metrics and access log, so it needs nothing of the
// function's code. No call may outlast timeLimit.
func (d *deployment) addAlarms(apiID *string, api func(*awscloudwatch.MetricOptions) Metrics, timeLimit time.Duration) {
	options, function := d.props.Alarms, d.props.Handler
	if options == nil {
		return
	}
	scope := constructs.NewConstruct(d.host.scope, jsii.String("Alarms"))
	sum := &awscloudwatch.MetricOptions{Statistic: jsii.String("Sum")}
	counted := func(name, pattern string) awscloudwatch.Metric {
		return awslogs.NewMetricFilter(scope, jsii.String(name+"Filter"), &awslogs.MetricFilterProps{
			LogGroup: d.accessLogs, FilterPattern: awslogs.FilterPattern_Literal(&pattern),
			MetricNamespace: jsii.String("MCP/" + *apiID), MetricName: &name,
		}).Metric(sum)
	}
	counts, timeout := api(sum), min(timeoutOf(function), timeLimit)
	// A tenant past its own quota gets 429 from the function, which is no fault of the server's.
	throttled := counted("Throttled", `{ $.status = "429" && $.integrationLatencyMs = `+notInvoked+` }`)
	watched := []struct {
		id, title string
		metric    awscloudwatch.IMetric
		threshold float64
	}{
		{
			"ServerErrors", "Server errors, and streams that were broken off",
			either("MAX", counts.ServerErrors, function.MetricErrors(sum)), float64(cmp.Or(options.ServerErrors, 5)),
		},
		{
			"Latency", fmt.Sprintf("The slowest 1%% of calls, against a timeout of %v", timeout),
			function.MetricDuration(&awscloudwatch.MetricOptions{Statistic: jsii.String("p99")}),
			0.8 * float64(timeout.Milliseconds()),
		},
		{
			"Throttles", "Requests that API Gateway or Lambda throttled",
			either("SUM", throttled, function.MetricThrottles(sum)), float64(cmp.Or(options.Throttles, 10)),
		},
		{
			"FailedLogins", "Failed logins, and users turned away",
			counted("FailedLogins", failedLoginPattern(d.plan.table)), float64(cmp.Or(options.FailedLogins, 20)),
		},
	}

	widgets := []awscloudwatch.IWidget{awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{
		Title: jsii.String("Requests, and 4xx answers: each login starts with one"), Width: jsii.Number(24),
		Left: &[]awscloudwatch.IMetric{counts.Requests, counts.ClientErrors},
	})}
	tell := awscloudwatchactions.NewSnsAction(options.Topic)
	for _, w := range watched {
		alarm := awscloudwatch.NewAlarm(scope, &w.id, &awscloudwatch.AlarmProps{
			AlarmDescription: jsii.String(d.host.path + ": " + w.title), Metric: w.metric, Threshold: &w.threshold,
			EvaluationPeriods: jsii.Number(1), TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
		})
		alarm.AddAlarmAction(tell)
		alarm.AddOkAction(tell)
		widgets = append(widgets, awscloudwatch.NewAlarmWidget(&awscloudwatch.AlarmWidgetProps{
			Alarm: alarm, Title: &w.title, Width: jsii.Number(12),
		}))
	}
	awscloudwatch.NewDashboard(scope, jsii.String("Dashboard"), nil).AddWidgets(widgets...)
}

// either combines the gateway's count and the function's, of which one may have no data.
func either(function string, gateway, lambda awscloudwatch.IMetric) awscloudwatch.IMetric {
	return awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
		Expression:   jsii.String(function + "([FILL(gateway, 0), FILL(lambda, 0)])"),
		UsingMetrics: &map[string]awscloudwatch.IMetric{"gateway": gateway, "lambda": lambda},
	})
}

var loginRoles = []mcproutes.Role{
	mcproutes.RoleRegister, mcproutes.RoleAuthorize, mcproutes.RoleConsent, mcproutes.RoleCallback, mcproutes.RoleToken,
}

// failedLoginPattern matches an error on a login route, and the function's 403 on any.
// The 401 that starts a login is on an MCP route, and so is neither.
func failedLoginPattern(table mcproutes.Table) string {
	const turnedAway = `$.status = "403" && $.integrationLatencyMs != ` + notInvoked
	var onLoginRoute []string
	for _, route := range table {
		term := `$.routeKey = "*/` + path.Base(route.Path) + `"`
		if slices.Contains(loginRoles, route.Role) && !slices.Contains(onLoginRoute, term) {
			onLoginRoute = append(onLoginRoute, term)
		}
	}
	if len(onLoginRoute) == 0 {
		return "{ " + turnedAway + " }"
	}
	return fmt.Sprintf(`{ (%s) || ((%s) && ($.status = "4*" || $.status = "5*")) }`,
		turnedAway, strings.Join(onLoginRoute, " || "))
}
