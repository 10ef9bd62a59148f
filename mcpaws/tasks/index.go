package tasks

import (
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/items"
	"github.com/mcpfamily/mcpfamily/mcptasks"
)

// The table has one index, of keys alone. An item is in at most one of its lists, at a position that is a number:
//
//	due-0 to due-127   what has a due time, spread by ID   the time, and as decimals a digest of the tenant
//	settled-TENANT     a tenant's tasks that are over      a digest of the user, and as last digits the expiry
//
// DynamoDB takes 1,000 writes a second to one partition, and each list is one. A task of one step makes seven
// writes to the index, so at 10,000 steps a second each of 128 lists takes under 600. A later step of a
// long task makes four, and two to the table.
const dueLists = 128

// listOfVersion1 had every row with a due time. The sweep is given all that are still there, and so moves them.
const listOfVersion1 = "unsettled"

func dueList(number uint32) types.AttributeValue {
	return items.Text(fmt.Sprint("due-", number%dueLists))
}

func dueListOf(id string) types.AttributeValue { return dueList(crc32.ChecksumIEEE([]byte(id))) }

func settledListOf(tenant string) types.AttributeValue { return items.Text("settled-" + tenant) }

// duePosition lets the sweep tell tenants apart without reading their rows. Its last digit keeps
// DynamoDB from dropping zeros.
func duePosition(due time.Time, tenant string) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprintf("%d.%06d1", due.Unix(), crc32.ChecksumIEEE([]byte(tenant))%1e6)}
}

func readDue(item items.Item) (due time.Time, tenantDigest string) {
	position, _ := item[deployenv.DueAttribute].(*types.AttributeValueMemberN)
	if position == nil {
		return time.Time{}, ""
	}
	seconds, tenantDigest, _ := strings.Cut(position.Value, ".")
	unix, _ := strconv.ParseInt(seconds, 10, 64) // we wrote it
	return time.Unix(unix, 0), tenantDigest
}

// positionsPerUser is above any expiry in Unix seconds.
const positionsPerUser = 1e10

func firstPositionOf(user string) int64 {
	return int64(crc32.ChecksumIEEE([]byte(user))%9e8) * positionsPerUser
}

func idOf(item items.Item) string {
	id, _ := item[deployenv.KeyAttribute].(*types.AttributeValueMemberS)
	return id.Value
}

func (s *store) queryOf(list, first, last types.AttributeValue, limit int) *dynamodb.QueryInput {
	return &dynamodb.QueryInput{
		TableName: &s.table, IndexName: aws.String(deployenv.DueIndex), Limit: aws.Int32(int32(limit)),
		KeyConditionExpression:    aws.String("#list = :list AND #position BETWEEN :first AND :last"),
		ExpressionAttributeNames:  map[string]string{"#list": deployenv.ListAttribute, "#position": deployenv.DueAttribute},
		ExpressionAttributeValues: items.Item{":list": list, ":first": first, ":last": last},
	}
}

func (s *store) Overdue(ctx context.Context, now time.Time) iter.Seq2[mcptasks.Overdue, error] {
	return func(yield func(mcptasks.Overdue, error) bool) {
		// A sweep may run out of time, so each starts with another list.
		first := rand.Uint32N(dueLists)
		for number := range uint32(dueLists) {
			if !s.yieldList(ctx, dueList(first+number), now.Unix()+1, yield) {
				return
			}
		}
		s.yieldList(ctx, items.Text(listOfVersion1), positionsPerUser, yield)
	}
}

// yieldList returns false once yield has.
func (s *store) yieldList(
	ctx context.Context, list types.AttributeValue, last int64, yield func(mcptasks.Overdue, error) bool,
) bool {
	const pageSize, pageTimeout = 1000, 3 * time.Second
	input := s.queryOf(list, items.Number(0), items.Number(last), pageSize)
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := s.calls().query(pageCtx, input)
		if cancel(); err != nil {
			return yield(mcptasks.Overdue{}, err)
		}
		for _, item := range page.Items {
			overdue := mcptasks.Overdue{ID: idOf(item)}
			if pool, isPool := strings.CutPrefix(overdue.ID, poolPrefix); isPool {
				overdue = mcptasks.Overdue{Pool: pool}
			}
			if _, overdue.Tenant = readDue(item); !yield(overdue, nil) {
				return false
			}
		}
		if input.ExclusiveStartKey = page.LastEvaluatedKey; len(page.LastEvaluatedKey) == 0 {
			return true
		}
	}
}

func (s *store) Settled(
	ctx context.Context, tenant, user, cursor string, limit int,
) (ids []string, next string, _ error) {
	first, last := int64(0), int64(math.MaxInt64)
	if user != "" {
		first = firstPositionOf(user)
		last = first + positionsPerUser - 1
	}
	list := settledListOf(tenant)
	input := s.queryOf(list, items.Number(first), items.Number(last), limit)
	input.ScanIndexForward = aws.Bool(false)
	if cursor != "" {
		var position int64
		var id string
		if _, err := fmt.Sscanf(cursor, "%d-%s", &position, &id); err != nil || position < first || position > last {
			return nil, "", fmt.Errorf("the cursor %.50q is not one of this list's", cursor)
		}
		input.ExclusiveStartKey = items.Key(id)
		input.ExclusiveStartKey[deployenv.ListAttribute] = list
		input.ExclusiveStartKey[deployenv.DueAttribute] = items.Number(position)
	}
	page, err := s.calls().query(ctx, input)
	if err != nil {
		return nil, "", err
	}
	for _, item := range page.Items {
		ids = append(ids, idOf(item))
	}
	if position, hasMore := items.ReadNumber(page.LastEvaluatedKey[deployenv.DueAttribute]); hasMore {
		next = fmt.Sprintf("%d-%s", position, idOf(page.LastEvaluatedKey))
	}
	return ids, next, nil
}
