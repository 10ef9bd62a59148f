package mcptasks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
)

// The sizes are of JSON. A row has either a result or the others, so it fits DynamoDB's 400 KB.
const (
	maxArgumentBytes = 64 << 10
	maxStateBytes    = 64 << 10
	maxQuestionBytes = 32 << 10
	maxAnswerBytes   = 64 << 10
	maxCallerBytes   = 64 << 10
	maxResultBytes   = 240 << 10 // an outside job's result travels in a message, with room to spare
	maxStatusRunes   = 500
)

const (
	// maxSteps takes the place of Lambda's loop detection, which the worker has turned off.
	maxSteps = 1000
	// maxAttempts is how often one step may panic, run out of time, lose its worker or ask for a retry.
	maxAttempts = 3

	defaultMaxAge, longestMaxAge             = 24 * time.Hour, 7 * 24 * time.Hour
	defaultMaxPerTenant, largestMaxPerTenant = 25, 1000
	// keptFor is how long past the greatest age a task can still be read.
	keptFor = 24 * time.Hour
)

// encode leaves "<" as it is, so that a size is what a user would expect.
func encode(value any) (json.RawMessage, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// encodeWithin returns an error that can be shown to the caller.
func encodeWithin(limit int, what string, value any) (json.RawMessage, error) {
	data, err := encode(value)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be written as JSON: %w", what, err)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s would take %d bytes, and a task allows %d; keep the data elsewhere, and pass its address",
			what, len(data), limit)
	}
	return data, nil
}
