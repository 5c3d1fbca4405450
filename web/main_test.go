package web_test

import (
	"flag"
	"os"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
)

func TestMain(m *testing.M) {
	upstreamtest.RunIfChild()
	// Property tests are seeded and short. Flags on the command line override these.
	for name, value := range map[string]string{"rapid.seed": "20260728", "rapid.checks": "12", "rapid.steps": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
