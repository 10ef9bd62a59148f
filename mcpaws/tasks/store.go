package tasks

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/items"
	"github.com/mcpfamily/mcpfamily/mcptasks"
)

// newStore returns a store in a table whose partition key is the string "id", and whose TTL
// attribute is "expiresAt". The table has the global index "due", with the string key "list" and
// the number key "dueAt". It needs dynamodb:GetItem, PutItem and UpdateItem, and Query to sweep.
func newStore(settings aws.Config, table string) mcptasks.Store {
	return &store{table, sync.OnceValue(func() calls {
		// Package mcptasks retries, since it knows what to make of a write whose answer was lost.
		client := dynamodb.NewFromConfig(settings, func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })
		return calls{client.GetItem, client.PutItem, client.UpdateItem, client.Query}
	})}
}

type store struct {
	table string
	calls func() calls
}

type call[In, Out any] = func(context.Context, *In, ...func(*dynamodb.Options)) (*Out, error)

// calls has the client's methods and not the client, so the linker can drop the others.
type calls struct {
	get    call[dynamodb.GetItemInput, dynamodb.GetItemOutput]
	put    call[dynamodb.PutItemInput, dynamodb.PutItemOutput]
	update call[dynamodb.UpdateItemInput, dynamodb.UpdateItemOutput]
	query  call[dynamodb.QueryInput, dynamodb.QueryOutput]
}

const (
	// unsettledList is the index's one partition. A row with no due time is not in the index.
	unsettledList = "unsettled"
	// slotsAttribute is a set of task IDs. Unlike with a count, adding or deleting one twice does no harm.
	slotsAttribute = "tasks"
)

// slotsPrefix starts no task's ID.
const slotsPrefix = "slots-"

// slotsKey has a hash, since a tenant's name can be longer than a key.
func slotsKey(tenant string) string {
	return fmt.Sprintf("%s%x", slotsPrefix, sha256.Sum256([]byte(tenant)))
}

func (s *store) Get(ctx context.Context, id string) (mcptasks.Row, error) {
	reply, err := s.calls().get(ctx, &dynamodb.GetItemInput{
		TableName: &s.table, Key: items.Key(id), ConsistentRead: aws.Bool(true),
	})
	if err != nil || len(reply.Item) == 0 {
		return mcptasks.Row{}, err
	}
	version, data, ok := items.ReadVersioned(reply.Item)
	if !ok {
		return mcptasks.Row{}, errors.New("an item in the table is not a task")
	}
	row := mcptasks.Row{Version: version, Data: data}
	if due, ok := items.ReadNumber(reply.Item[deployenv.DueAttribute]); ok {
		row.Due = time.Unix(due, 0)
	}
	if expires, ok := items.ReadNumber(reply.Item[deployenv.ExpiryAttribute]); ok {
		row.Expires = time.Unix(expires, 0)
	}
	return row, nil
}

func (s *store) Put(ctx context.Context, id string, row mcptasks.Row) error {
	input := items.PutVersioned(s.table, id, row.Version, row.Data)
	if !row.Due.IsZero() {
		input.Item[deployenv.ListAttribute] = items.Text(unsettledList)
		input.Item[deployenv.DueAttribute] = items.Number(row.Due.Unix())
	}
	if !row.Expires.IsZero() {
		input.Item[deployenv.ExpiryAttribute] = items.Number(row.Expires.Unix())
	}
	_, err := s.calls().put(ctx, input)
	if items.ConditionFailed(err) {
		return mcptasks.ErrConflict
	}
	return err
}

func (s *store) Overdue(ctx context.Context, now time.Time) (ids []string, _ error) {
	input := &dynamodb.QueryInput{
		TableName: &s.table, IndexName: aws.String(deployenv.DueIndex),
		KeyConditionExpression:    aws.String("#list = :list AND #due <= :now"),
		ExpressionAttributeNames:  map[string]string{"#list": deployenv.ListAttribute, "#due": deployenv.DueAttribute},
		ExpressionAttributeValues: items.Item{":list": items.Text(unsettledList), ":now": items.Number(now.Unix())},
	}
	for {
		page, err := s.calls().query(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, found := range page.Items {
			if id, ok := found[deployenv.KeyAttribute].(*types.AttributeValueMemberS); ok {
				ids = append(ids, id.Value)
			}
		}
		if input.ExclusiveStartKey = page.LastEvaluatedKey; len(page.LastEvaluatedKey) == 0 {
			return ids, nil
		}
	}
}

func (s *store) TakeSlot(ctx context.Context, tenant, id string, limit int) (bool, error) {
	input := s.changeSlots("ADD", tenant, id)
	condition := "contains(#slots, :id)"
	input.ExpressionAttributeValues[":id"] = items.Text(id)
	if limit > 0 {
		// DynamoDB has no empty set, so the attribute goes with the last of its IDs.
		condition += " OR attribute_not_exists(#slots) OR size(#slots) < :limit"
		input.ExpressionAttributeValues[":limit"] = items.Number(int64(limit))
	}
	input.ConditionExpression = &condition
	_, err := s.calls().update(ctx, input)
	if items.ConditionFailed(err) {
		return false, nil
	}
	return err == nil, err
}

func (s *store) FreeSlot(ctx context.Context, tenant, id string) error {
	_, err := s.calls().update(ctx, s.changeSlots("DELETE", tenant, id))
	return err
}

func (s *store) changeSlots(action, tenant, id string) *dynamodb.UpdateItemInput {
	return &dynamodb.UpdateItemInput{
		TableName: &s.table, Key: items.Key(slotsKey(tenant)),
		UpdateExpression:          aws.String(action + " #slots :ids"),
		ExpressionAttributeNames:  map[string]string{"#slots": slotsAttribute},
		ExpressionAttributeValues: items.Item{":ids": &types.AttributeValueMemberSS{Value: []string{id}}},
	}
}
