package mcpcdk

import (
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscertificatemanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/aws/jsii-runtime-go"
)

// DomainOptions describes a custom domain. It needs Name, and one of Certificate
// and CertificateARN.
type DomainOptions struct {
	// Name is the host name, such as "mcp.example.com".
	Name *string
	// Certificate covers Name, and is in the stack's region.
	Certificate awscertificatemanager.ICertificate
	// CertificateARN is Certificate by its ARN.
	CertificateARN *string
	// HostedZone gets alias records for IPv4 and IPv6. By default no DNS
	// records are made.
	HostedZone awsroute53.IHostedZone
}

var (
	hostNameSyntax       = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*$`)
	certificateARNSyntax = regexp.MustCompile(`^arn:[\w-]+:acm:([\w-]+):\d{12}:certificate/.+$`)
)

func canonicalHost(name string) string {
	if hasToken(name) {
		return name
	}
	return strings.TrimSuffix(strings.ToLower(name), ".")
}

// check returns the domain's canonical name, or "" when there is no domain.
func (d *DomainOptions) check(r refuser, stack awscdk.Stack) string {
	if d == nil {
		return ""
	}
	name := canonicalHost(text(d.Name))
	if !hasToken(name) && !hostNameSyntax.MatchString(name) {
		r.refuse("Domain.Name", `is %q; give a host name with no scheme, path or wildcard, such as "mcp.example.com"`,
			text(d.Name))
	}
	if (d.Certificate == nil) == (d.CertificateARN == nil) {
		r.refuse("Domain.Certificate", "and CertificateARN are both set or both nil; set exactly one")
	}
	field, arn := "Domain.CertificateARN", d.CertificateARN
	if arn == nil {
		field, arn = "Domain.Certificate", d.Certificate.CertificateArn()
	}
	switch parts := certificateARNSyntax.FindStringSubmatch(*arn); {
	case hasToken(*arn):
	case parts == nil:
		r.refuse(field, "is %q; give an ACM certificate's ARN, arn:aws:acm:REGION:ACCOUNT:certificate/ID", *arn)
	case differs(&parts[1], stack.Region):
		r.refuse(field, "is in %s, but the API needs a certificate in its own region; request one in %s", parts[1],
			*stack.Region())
	}
	if d.HostedZone != nil {
		zone := canonicalHost(text(zoneName(d.HostedZone)))
		if zone != "" && !hasToken(zone+name) && !strings.HasSuffix("."+name, "."+zone) {
			r.refuse("Domain.HostedZone", "is the zone of %q, which does not contain %q; give that name's zone", zone, name)
		}
	}
	return name
}

// makeDomain makes a domain and its DNS records. The caller maps an API to it.
func (h host) makeDomain(options *DomainOptions, name string) awsapigatewayv2.DomainName {
	certificate := options.Certificate
	if certificate == nil {
		certificate = awscertificatemanager.Certificate_FromCertificateArn(h.scope, jsii.String("Certificate"),
			options.CertificateARN)
	}
	domain := awsapigatewayv2.NewDomainName(h.scope, jsii.String("DomainName"), &awsapigatewayv2.DomainNameProps{
		DomainName:     &name,
		Certificate:    certificate,
		SecurityPolicy: awsapigatewayv2.SecurityPolicy_TLS_1_2,
		// Without this, the AAAA record would have no addresses to give.
		IpAddressType: awsapigatewayv2.IpAddressType_DUAL_STACK,
	})
	if options.HostedZone == nil {
		return domain
	}
	// Alias records, unlike a CNAME, also work at a zone's apex.
	for _, recordType := range []string{"A", "AAAA"} {
		awsroute53.NewCfnRecordSet(h.scope, jsii.String("Alias"+recordType), &awsroute53.CfnRecordSetProps{
			HostedZoneId: options.HostedZone.HostedZoneId(),
			Name:         jsii.String(name + "."),
			Type:         &recordType,
			AliasTarget: &awsroute53.CfnRecordSet_AliasTargetProperty{
				DnsName:      domain.RegionalDomainName(),
				HostedZoneId: domain.RegionalHostedZoneId(),
			},
		})
	}
	return domain
}
