package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// This checks that the load driver works and notices wrong replies. It asserts no speed.
func TestTheLoadDriverChecksWhatItMeasures(t *testing.T) {
	t.Parallel()
	behalf, err := buildBinary()
	Must(t, err)
	driver := filepath.Join(t.TempDir(), "bench")
	Must(t, exec.CommandContext(t.Context(), "go", "build", "-o", driver, "../../cmd/bench").Run())
	bench := func(args ...string) (string, error) {
		output, err := exec.CommandContext(t.Context(), driver, append(args, "--clients", "2", "--rounds", "1", "--turn", "100ms", "--binary", behalf)...).CombinedOutput()
		return string(output), err
	}
	report, err := bench()
	Must(t, err)
	Contains(t, report, "bare proxy", "replies checked, and as many rows in the trail")

	var calls atomic.Int64
	careless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut one gets a wrong reply too
		message, _ := rawjson.ParseObject(body)
		text := message.Object("params").Object("arguments").Text("text")
		if text != "" && calls.Add(1) > 1 {
			text = "another call's"
		}
		_, _ = fmt.Fprintf(w, `{"id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, message.Get("id"), text)
	}))
	defer careless.Close()
	report, err = bench("--url", careless.URL, "--upstream", "127.0.0.1:0")
	Contains(t, fmt.Sprint(report, err), "the gateway gave a wrong reply", "exit status 1")
}
