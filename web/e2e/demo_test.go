package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func createdAt(t *testing.T, row rawjson.Object) time.Time {
	t.Helper()
	moment, err := time.Parse(time.RFC3339Nano, row.Text("createdAt"))
	Must(t, err)
	return moment
}

func TestTheDemoHasAWeekOfTrailThatHoldsTogether(t *testing.T) {
	t.Parallel()
	i := install(t)
	s := i.start("demo", "--password", Password)
	rows := i.export()
	days, outcomes, ranOnDeploys := map[string]bool{}, map[string]int{}, 0
	for n, row := range rows {
		// A card's row is written after the read that it made, and began before it.
		previous := createdAt(t, rows[max(n-1, 0)]).Add(-time.Minute)
		if createdAt(t, row).Before(previous) || createdAt(t, row).After(time.Now()) {
			t.Fatalf("row %d is out of order: %s", n, row.JSON())
		}
		days[createdAt(t, row).Local().Format(time.DateOnly)] = true
		if row.Text("connection") == "deploys" {
			outcomes[row.Text("status")+" "+row.Text("error")]++
			if row.Text("toolName") == "deploys_restart" && row.Text("status") == "auto_run" {
				ranOnDeploys++
			}
		}
	}
	Equal(t, "days with calls", len(days), 8)
	Equal(t, "approved deploys", outcomes["approved "], 2)
	Equal(t, "rejected deploys", outcomes["rejected rejected"], 1)
	Equal(t, "restarts past the limit", outcomes["errored denied_by_rule"], 15)

	// The server's own state agrees with the trail.
	viewer := s.client(i.token("viewer", "checker"))
	Contains(t, viewer.Call("deploys_list_services", `{}`).Text(), "billing 3.0.0", "checkout 2.4.0")
	restarts := 0
	for _, service := range []string{"billing", "search", "storefront"} {
		logs := viewer.Call("deploys_read_logs", `{"service":"`+service+`"}`).Text()
		Lacks(t, logs, "customer-44")
		count, err := strconv.Atoi(strings.Fields(logs)[5])
		Must(t, err)
		restarts += count
	}
	Equal(t, "restarts", restarts, ranOnDeploys)

	weekAgo := time.Now().AddDate(0, 0, -5).UTC().Format(time.RFC3339)
	early := i.run("access", "report", "--since", "9d", "--until", weekAgo, "--connection", "deploys", "--format", "csv")
	Contains(t, early, "editor@example.com,deploys,production,edit")
	Must(t, s.stop(os.Interrupt))
	Contains(t, i.run("audit", "verify"), "Intact")

	// A start from another place, as `go run` makes, finds the server again and dates nothing.
	before := len(i.export())
	moved := filepath.Join(t.TempDir(), "behalf")
	Must(t, os.Link(i.binary, moved))
	i.binary = moved
	s = i.start("demo", "--password", Password)
	Contains(t, i.run("export"), moved)
	Contains(t, s.client(i.token("viewer", "checker")).Call("deploys_list_services", `{}`).Text(), "billing 3.0.0")
	if added := len(i.export()) - before; added > 2 {
		t.Errorf("the second start added %d rows, besides a cancelled card and one call", added)
	}
	Must(t, s.stop(os.Interrupt))
	Contains(t, i.run("audit", "verify"), "Intact")
}
