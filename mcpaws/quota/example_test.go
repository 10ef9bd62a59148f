package quota_test

import (
	"log"
	"time"

	"github.com/mcpfamily/mcpfamily/mcpaws/quota"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

func ExampleCounterFromEnv() {
	var config mcpfacade.Config // from mcpfacade.ConfigFromEnv

	counter, err := quota.CounterFromEnv("")
	if err != nil {
		log.Fatal(err)
	}
	config.Quota = &mcpfacade.Quota{Counter: counter}
	config.Quota.Limits.User = mcpfacade.Limit{Requests: 100, Per: time.Hour}
}
