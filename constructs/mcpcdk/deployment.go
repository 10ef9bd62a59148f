package mcpcdk

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"

	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
	"github.com/mcpfamily/mcpfamily/internal/templates/apimodel"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// A deployment is all that a Server and a StreamingServer have in common: everything
// but the front door.
type deployment struct {
	host           host
	props          *ServerProps
	plan           *plan
	origins        []string
	domainName     string
	domain         awsapigatewayv2.DomainName
	accessLogs     awslogs.LogGroup
	sessionTable   awsdynamodb.Table
	broker         *Broker
	urls           endpointURLs
	quotaTableName *string
	tasks          *taskParts
	// worker is nil without tasks.
	worker awslambda.IFunction
	// lostRecords is nil without a trail.
	lostRecords awscloudwatch.IMetric
	// backOffice has a function's ARN for each right, once there is a back office.
	backOffice map[string]*string
	// told is environment without its prefix.
	told, environment variables
}

// newDeployment checks the props, and makes nothing.
func newDeployment(h host, props *ServerProps) deployment {
	props.check(h.refuser)
	d := deployment{host: h, props: props, plan: newPlan(h.refuser, h.stack, props.familyProps())}
	props.checkRoleThrottles(h.refuser, d.plan.table)
	d.plan.ownRoutes = props.ownRoutes(h.refuser, d.plan.table)
	d.origins = props.canonicalOrigins(h.refuser)
	d.domainName = props.Domain.check(h.refuser, h.stack)
	props.Sessions.check(h.refuser)
	props.Tasks.check(h, props)
	return d
}

func (d *deployment) apiName() *string {
	return cmp.Or(d.props.APIName, jsii.String(fmt.Sprintf("%.128s", strings.ReplaceAll(d.host.path, "/", "-"))))
}

// makeAccessLogs puts the API's ID in the name, so that a stack can be made again
// beside its retained logs.
func (d *deployment) makeAccessLogs(apiID *string) {
	d.accessLogs = awslogs.NewLogGroup(d.host.scope, jsii.String("AccessLogs"), &awslogs.LogGroupProps{
		LogGroupName: jsii.String("/aws/vendedlogs/apigateway/" + *apiID),
		Retention:    cmp.Or(d.props.AccessLogRetention, awslogs.RetentionDays_ONE_MONTH),
	})
}

// roleThrottles adds the broker's limits to the user's.
func (d *deployment) roleThrottles() map[mcproutes.Role]Throttle {
	if !d.plan.Family.Broker {
		return d.props.RoleThrottles
	}
	throttles := maps.Clone(loginThrottles)
	if limit := d.props.Throttle; limit != nil {
		for role, t := range throttles {
			throttles[role] = Throttle{min(t.Rate, limit.Rate), min(t.Burst, limit.Burst)}
		}
	}
	maps.Copy(throttles, d.props.RoleThrottles)
	return throttles
}

// equipFunction makes what the function needs beside its routes, and tells it of all that.
func (d *deployment) equipFunction(declared *declaration, door *frontdoor.Door) {
	props, facts := d.props, declared.server
	d.urls = d.host.urls(facts.baseURL, d.plan.table)
	told := familyVariables(declared.familyText, d.plan.table, facts.baseURL)
	// An imported function's variables are copied by hand, so this one could outlive a move to a StreamingServer.
	if function, _ := definitionOf(props.Handler); function != nil && door.Buffers {
		told[deployenv.Buffered] = jsii.String("true")
	}
	if len(d.origins) > 0 {
		told[deployenv.AllowedOrigins] = jsii.String(strings.Join(d.origins, ","))
	}
	if len(props.OwnRoutes) > 0 {
		keys, _ := json.Marshal(props.OwnRoutes) // text always encodes
		told[deployenv.OwnRoutes] = jsii.String(string(keys))
	}
	// A step runs the same tools as a request, so a worker needs each access that the handler gets.
	var granted []access
	add := func(ofPart variables, accesses ...access) {
		maps.Copy(told, ofPart)
		granted = append(granted, accesses...)
	}
	if props.Sessions != nil {
		table, ofTable, toTable := d.host.makeSessionTable(props.Sessions, props.Handler)
		d.sessionTable = table
		add(ofTable, toTable)
	}
	if props.Quotas {
		name, toTable := d.host.makeQuotaTable(props.Handler)
		d.quotaTableName = name
		add(variables{deployenv.QuotaTable: name}, toTable)
	}
	if props.TrailDays > 0 {
		add(d.addTrail())
	}
	if d.plan.Family.Broker {
		ofBroker, toBroker := d.addBroker(cmp.Or(props.Broker, &BrokerOptions{}), facts)
		add(ofBroker, toBroker...)
	}
	if props.FileDays > 0 {
		add(d.addFiles(facts))
	}
	if len(props.Secrets) > 0 {
		ofSecrets, toSecrets := d.host.allowSecrets(props)
		add(ofSecrets, toSecrets...)
	}
	if d.worker = props.TaskWorker; props.Tasks != nil {
		d.worker = d.host.copyFunction("TaskWorker", "Runs the steps of MCP tasks", props.Handler, *props.Tasks)
		granted = nil // it has the handler's role
	}
	if d.worker != nil {
		maps.Copy(told, d.addTasks(granted))
		facts.inspect = append(facts.inspect, d.inspectWorker)
	}
	d.told, d.environment = told, d.host.tellFunction("Handler", props.Handler, props.EnvironmentPrefix, told)
	// All are told the same, so that one program can be each of them.
	if props.OAuthHandler != nil && !isSameFunction(props.Handler, props.OAuthHandler) {
		d.host.tellFunction("OAuthHandler", props.OAuthHandler, props.EnvironmentPrefix, told)
	}
	if d.worker != nil {
		d.host.tellFunction("TaskWorker", d.worker, props.EnvironmentPrefix, told)
	}
	d.urls.addOutputs()
}

func (d *deployment) addBroker(options *BrokerOptions, facts *serverFacts) (told variables, accesses []access) {
	callback, _ := d.plan.table.Lookup(mcproutes.Selector{Role: mcproutes.RoleCallback}) // the family has a broker
	d.broker, told, accesses = d.host.makeBroker(options, d.props, *d.urls.baseURL()+callback.Path)
	facts.exempt(defaultChild[awscdk.CfnResource](d.broker.Keys), "AwsSolutions-SMG4", "A new root key is put before the "+
		"old ones, which must stay to open clients' registrations. "+
		"Replacing the secret on a schedule would log everyone out.")
	if options.UserPool != nil {
		inspect := func(*apimodel.API) { d.host.inspectUserPool(options, d.broker.UserPoolClient) }
		facts.inspect = append(facts.inspect, inspect)
	}
	return told, accesses
}

// BaseURL returns the public address that every endpoint's URL starts with. It
// panics for an attached API whose address cannot be known.
func (d *deployment) BaseURL() *string { return d.urls.baseURL() }

// URL returns the escaped URL of an endpoint of one of the contract's kinds.
// Identifiers may be CDK tokens, whose values must need no escaping. It panics
// if the endpoint is not valid or the family lacks its kind.
func (d *deployment) URL(endpoint mcproutes.EndpointPath) *string { return d.urls.ofEndpoint(endpoint) }

// PatternURL is URL for any of the family's patterns, such as "/t/{tenant}/mcp",
// with a value for each of its variables.
func (d *deployment) PatternURL(pattern string, identifiers map[string]string) *string {
	return d.urls.ofPattern(pattern, identifiers)
}

// Domain returns the custom domain, or nil without the prop Domain.
func (d *deployment) Domain() awsapigatewayv2.DomainName { return d.domain }

// AccessLogs returns the access log group, or nil for an attached API or with NoAccessLogs.
func (d *deployment) AccessLogs() awslogs.LogGroup { return d.accessLogs }

// SessionTable returns the session table, or nil without the prop Sessions.
func (d *deployment) SessionTable() awsdynamodb.Table { return d.sessionTable }

// Broker returns what was made for the broker, or nil without the prop Broker.
func (d *deployment) Broker() *Broker { return d.broker }

// Environment returns a copy of the variables that describe this server, prefix
// included. The server sets them itself, except on an imported function.
func (d *deployment) Environment() map[string]*string { return maps.Clone(d.environment) }
