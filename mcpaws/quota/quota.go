// Package quota keeps the counts of an [mcpfacade.Quota] in DynamoDB. Use it in a function whose server
// has Quotas, or in a program that bills them. It is apart from package mcpaws so that such a function
// need not link the broker.
package quota

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/items"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/lambdaenv"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// CounterFromEnv returns the counter that a server made for its prop Quotas, or the one
// that "mcproutes serve" supplies. It calls nothing. The prefix is the server's
// EnvironmentPrefix, which is usually "".
func CounterFromEnv(prefix string) (mcpfacade.Counter, error) {
	if dir := os.Getenv(prefix + deployenv.QuotaLocalDir); dir != "" {
		if err := lambdaenv.RefuseLocalDir(prefix + deployenv.QuotaLocalDir); err != nil {
			return nil, err
		}
		return folderCounter(dir), nil
	}
	table := os.Getenv(prefix + deployenv.QuotaTable)
	if table == "" {
		return nil, fmt.Errorf("mcpaws: %s is not set; deploy with the prop Quotas: true", prefix+deployenv.QuotaTable)
	}
	return NewCounter(lambdaenv.Config(), table), nil
}

// NewCounter returns a counter in a table whose partition key is the string "id", and
// whose TTL attribute is "expiresAt". It needs dynamodb:UpdateItem, and is an [mcpfacade.CountReader] too.
func NewCounter(settings aws.Config, table string) mcpfacade.Counter {
	return &counter{table, sync.OnceValue(func() updateItem {
		// A second try after a lost answer would count the request twice.
		return dynamodb.NewFromConfig(settings, func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} }).UpdateItem
	})}
}

// A counter keeps the method and not the client, so the linker can drop the service's other calls.
type counter struct {
	table  string
	update func() updateItem
}

type updateItem = func(
	context.Context, *dynamodb.UpdateItemInput, ...func(*dynamodb.Options),
) (*dynamodb.UpdateItemOutput, error)

const countAttribute = "count"

func (c *counter) Add(ctx context.Context, key string, n int, expires time.Time) (int, error) {
	return c.add(ctx, key, n, expires, ":expiry")
}

// Count adds nothing. That is a consistent read which needs no other permission, so stacks
// keep their policy. If it has to make the item, that soon expires.
func (c *counter) Count(ctx context.Context, key string) (int, error) {
	return c.add(ctx, key, 0, time.Now(), "if_not_exists(#expiry, :expiry)")
}

func (c *counter) add(ctx context.Context, key string, n int, expires time.Time, newExpiry string) (int, error) {
	reply, err := c.update()(ctx, &dynamodb.UpdateItemInput{
		TableName:                &c.table,
		Key:                      items.Key(key),
		UpdateExpression:         aws.String("ADD #count :n SET #expiry = " + newExpiry),
		ExpressionAttributeNames: map[string]string{"#count": countAttribute, "#expiry": deployenv.ExpiryAttribute},
		ExpressionAttributeValues: items.Item{
			":n":      items.Number(int64(n)),
			":expiry": items.Number(expires.Add(time.Minute).Unix()),
		},
		ReturnValues: types.ReturnValueUpdatedNew,
	})
	if err != nil {
		return 0, err
	}
	count, ok := reply.Attributes[countAttribute].(*types.AttributeValueMemberN)
	if !ok {
		return 0, errors.New("DynamoDB's answer has no count")
	}
	return strconv.Atoi(count.Value)
}
