package e2e

import (
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAccessReportPrintsOnlyRows(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed(`
members: [{email: ana@example.com, roles: [admin]}]
connections: [{name: crm, url: "http://127.0.0.1:1/mcp", disabled: true, access: {ana@example.com: own}}]`, "apply", "-")
	Equal(t, "a disabled connection", i.run("access", "report"), "")
	i.feed(`connections: [{name: notes, kind: sql, dsn: "sqlite:`+t.TempDir()+`/notes.db", access: {'role:admin': view}}]`, "apply", "-")

	rows, said, err := i.try("", "access", "report", "--since", "1h", "--env", "production", "--connection", "notes")
	Must(t, err)
	Equal(t, "rows", strings.Count(rows, "\n"), 1)
	Contains(t, rows, `{"user":"ana@example.com","connection":"notes","environment":"production","level":"view","via":"role:admin",`)
	Contains(t, said, "Reported 1 row. The history is complete since", "when the workspace was made")
	Equal(t, "before that", i.run("access", "report", "--until", "1h", "--format", "csv"),
		"user,connection,environment,level,via,from,until,grantedBy,calls\n")
	Contains(t, i.fail("", "access", "report", "--since", "november"), "since:november", "a date such as")
	Contains(t, i.fail("", "access", "report", "--connection", "nope"), `no connection named "nope"`)
}
