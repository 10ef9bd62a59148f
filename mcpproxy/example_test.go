package mcpproxy_test

import (
	"log"
	"os"

	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcpproxy"
)

func ExampleNew() {
	var config mcpfacade.Config // from mcpfacade.ConfigFromEnv
	var err error

	config.Handler, err = mcpproxy.New(mcpproxy.Config{Backend: "https://tools.example.com/", Key: os.Getenv("BACKEND_KEY")})
	if err != nil {
		log.Fatal(err)
	}
}
