package mcpaws

import (
	"context"
	"errors"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/items"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
)

// NewIndexedStore is [NewStore] for a table that also has the global index "connections",
// with the string keys "list" and "position". It also needs dynamodb:Query on that index.
func NewIndexedStore(settings aws.Config, table string) mcpbroker.IndexedStore {
	return &indexedStore{newStore(settings, table), sync.OnceValue(func() query {
		return dynamodb.NewFromConfig(settings).Query
	})}
}

// The index has only keys, so a refresh, which leaves a grant in its place, writes nothing to it.
type indexedStore struct {
	*store
	query func() query
}

type query = func(context.Context, *dynamodb.QueryInput, ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error)

func (s *indexedStore) PutAt(ctx context.Context, key string, row mcpbroker.Row, place mcpbroker.Place) error {
	return s.putWith(ctx, key, row, items.Item{
		deployenv.ListAttribute: items.Text(place.List), deployenv.PositionAttribute: items.Text(place.Position),
	})
}

// List needs one call: a page of keys alone is far below the megabyte at which DynamoDB stops early.
func (s *indexedStore) List(ctx context.Context, list, first, last string, limit int) ([]string, error) {
	reply, err := s.query()(ctx, &dynamodb.QueryInput{
		TableName: &s.table, IndexName: aws.String(deployenv.ConnectionsIndex), Limit: aws.Int32(int32(limit)),
		KeyConditionExpression: aws.String("#list = :list AND #position BETWEEN :first AND :last"),
		ExpressionAttributeNames: map[string]string{
			"#list": deployenv.ListAttribute, "#position": deployenv.PositionAttribute,
		},
		ExpressionAttributeValues: items.Item{
			":list": items.Text(list), ":first": items.Text(first), ":last": items.Text(last),
		},
	})
	if err != nil {
		return nil, err
	}
	var positions []string
	for _, found := range reply.Items {
		position, ok := found[deployenv.PositionAttribute].(*types.AttributeValueMemberS)
		if !ok {
			return nil, errors.New("an item in the index has no position")
		}
		positions = append(positions, position.Value)
	}
	return positions, nil
}
