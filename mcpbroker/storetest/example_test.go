package storetest_test

import (
	"testing"

	"github.com/mcpfamily/mcpfamily/mcpbroker"
	"github.com/mcpfamily/mcpfamily/mcpbroker/storetest"
)

func ExampleRun() {
	var t *testing.T // your test's own

	storetest.Run(t, mcpbroker.NewMemoryStore()) // or a store of yours
}
