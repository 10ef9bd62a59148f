package storetest_test

import (
	"testing"

	"github.com/mcpfamily/mcpfamily/mcptasks"
	"github.com/mcpfamily/mcpfamily/mcptasks/storetest"
)

func ExampleRun() {
	var t *testing.T // your test's own

	storetest.Run(t, mcptasks.NewMemoryStore()) // or a store of yours
}
