package mcpaws

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/items"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
)

// NewStore returns a store in a table whose partition key is the string "id", and
// whose TTL attribute is "expiresAt". It needs dynamodb:BatchGetItem and dynamodb:PutItem.
func NewStore(settings aws.Config, table string) mcpbroker.Store { return newStore(settings, table) }

func newStore(settings aws.Config, table string) *store {
	return &store{table: table, calls: sync.OnceValue(func() calls {
		client := dynamodb.NewFromConfig(settings, func(o *dynamodb.Options) {
			// A write that is sent again after its answer was lost would look like another
			// writer's. The broker knows when that is safe, so retrying is left to it.
			o.Retryer = aws.NopRetryer{}
		})
		return calls{client.BatchGetItem, client.PutItem}
	})}
}

type store struct {
	table string
	calls func() calls
}

// calls has the client's methods and not the client: see SecretKeys.
type calls struct {
	get func(context.Context, *dynamodb.BatchGetItemInput,
		...func(*dynamodb.Options)) (*dynamodb.BatchGetItemOutput, error)
	put func(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
}

func (s *store) Get(ctx context.Context, keys ...string) ([]mcpbroker.Row, error) {
	wanted := types.KeysAndAttributes{ConsistentRead: aws.Bool(true)}
	for _, key := range keys {
		wanted.Keys = append(wanted.Keys, items.Key(key))
	}
	reply, err := s.calls().get(ctx, &dynamodb.BatchGetItemInput{
		RequestItems: map[string]types.KeysAndAttributes{s.table: wanted},
	})
	if err != nil {
		return nil, err
	}
	// A key that was not looked at must not pass for one with no row.
	if len(reply.UnprocessedKeys) > 0 {
		return nil, errors.New("DynamoDB is throttling reads")
	}
	rows := make([]mcpbroker.Row, len(keys))
	for _, found := range reply.Responses[s.table] {
		key, row, err := readItem(found)
		if err != nil {
			return nil, err
		}
		if i := slices.Index(keys, key); i >= 0 {
			rows[i] = row
		}
	}
	return rows, nil
}

func readItem(found items.Item) (key string, row mcpbroker.Row, err error) {
	id, hasID := found[deployenv.KeyAttribute].(*types.AttributeValueMemberS)
	version, data, isVersioned := items.ReadVersioned(found)
	expires, hasExpiry := items.ReadNumber(found[deployenv.ExpiryAttribute])
	if !hasID || !isVersioned || !hasExpiry {
		return "", row, errors.New("an item in the table is not one of the broker's rows")
	}
	return id.Value, mcpbroker.Row{Version: version, Data: data, Expires: time.Unix(expires, 0)}, nil
}

func (s *store) Put(ctx context.Context, key string, row mcpbroker.Row) error {
	return s.putWith(ctx, key, row, nil)
}

func (s *store) putWith(ctx context.Context, key string, row mcpbroker.Row, more items.Item) error {
	input := items.PutVersioned(s.table, key, row.Version, row.Data)
	input.Item[deployenv.ExpiryAttribute] = items.Number(row.Expires.Unix())
	maps.Copy(input.Item, more)
	_, err := s.calls().put(ctx, input)
	if items.ConditionFailed(err) {
		return mcpbroker.ErrConflict
	}
	return err
}
