package mcpcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
)

// GrantBackOffice lets a program outside the function manage connections and keys, and read
// the use of quotas. With a broker it can read the root key, and so act as any user: trust it
// as you do the function.
func (d *deployment) GrantBackOffice(grantee awsiam.IGrantable) {
	if len(d.backOffice) == 0 {
		d.host.refuse("Broker.Connections", "and Quotas are both off, so GrantBackOffice has nothing to grant; set one")
	}
	for _, a := range d.backOffice {
		a.grantTo(grantee)
	}
}

// QuotaTableName returns the name of the table that has the counts, or nil without Quotas.
func (d *deployment) QuotaTableName() *string { return d.quotaTableName }
