// Package stack saves a new goroutine the cost of growing its stack step by step.
package stack

// The main goroutine's stack would grow in the same way, during a cold start. This package imports
// nothing, so it is among the first to be initialized.
func init() { Grow() }

// Grow makes the calling goroutine's stack large enough for an MCP call.
//
// A goroutine starts with a few kilobytes. Each time they run out, the runtime doubles the
// stack and copies every frame on it. Deep in a JSON decoder that is slow: such copies were a
// tenth of a small call's time. Here there is one copy, of almost nothing.
func Grow() { needLargeFrame(-1) }

// needLargeFrame makes room for its array on entry, and for -1 spends no time on clearing it.
//
//go:noinline
func needLargeFrame(i int) byte {
	if i < 0 {
		return 0
	}
	var frame [20 << 10]byte
	return frame[i]
}
