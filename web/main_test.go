package web_test

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/web/deploys"
)

// demoServerArgument makes this binary the demo's MCP server.
const demoServerArgument = "demo-server"

func TestMain(m *testing.M) {
	upstreamtest.RunIfChild()
	if slices.Equal(os.Args[1:], []string{demoServerArgument}) {
		_ = deploys.Serve(context.Background()) // a test sees a server that fails
		return
	}
	// Property tests are seeded and short. Flags on the command line override these.
	for name, value := range map[string]string{"rapid.seed": "20260728", "rapid.checks": "12", "rapid.steps": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
