package oauth

import "time"

// Caller is what a task keeps of the request that started it. It has no token.
// C is mcpfacade's Claims.
type Caller[C any] struct {
	BaseURL, Path string
	Grant         GrantRef
	ConnectedAt   time.Time
	// Claims is nil on a server with no login.
	Claims *C
}

// Gone is the error for a [Caller] who could not make their request now. It says why.
type Gone string

func (g Gone) Error() string { return string(g) }
