package web_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

var (
	printedSQL  = regexp.MustCompile(`(?m)^(CREATE|GRANT) .*;$`)
	printedRole = regexp.MustCompile(`CREATE ROLE (\w+)`)
)

const readsAFile = "SELECT pg_read_file('PG_VERSION')"

// confirmSQL takes a statement through its preview.
func confirmSQL(client *Client, tool, sql string) Answer {
	client.Call(tool, statement(sql))
	return client.Call(tool, `{"confirm":true,`+statement(sql)[1:])
}

func TestASuperuserIsRefusedWithSQLThatWorks(t *testing.T) {
	t.Parallel()
	NeedPostgres(t)
	w, app := newWarehouse(t), New(t)
	w.exec(t, `CREATE SCHEMA "Sales ""EU"""; CREATE TABLE "Sales ""EU""".leads (id serial);
		DO $$ BEGIN EXECUTE format('REVOKE CONNECT ON DATABASE %I FROM PUBLIC', current_database()); END $$`)
	admin := app.SignIn("admin")
	const insert = `INSERT INTO "Sales ""EU""".leads DEFAULT VALUES`
	for name, readOnly := range map[string]bool{"reads": true, "writes": false} {
		w.dsn = w.superuser
		w.connect(app, name, fmt.Sprint("read_only: ", readOnly))
		editor := app.Client("editor")
		Equal(t, "a call", editor.Call(name+"_query", statement(readsAFile)).Code(), "unknown_tool")
		page := html.UnescapeString(admin.Get("/connections/" + name).Body)
		Contains(t, page, "The account is a superuser", "allow_superuser")

		w.exec(t, strings.Join(printedSQL.FindAllString(page, -1), "\n"))
		role := printedRole.FindStringSubmatch(page)[1]
		w.dsn = w.adopt(t, role)
		w.connect(app, name, fmt.Sprint("read_only: ", readOnly))
		Contains(t, editor.Call(name+"_query", statement("SELECT count(*) FROM orders")).Text(), `"count":50`)
		Contains(t, editor.Call(name+"_query", statement(readsAFile)).Text(), "permission denied")
		mayWrite := editor.Call(name+"_query", statement("SELECT has_table_privilege('orders', 'DELETE') AS may"))
		Contains(t, mayWrite.Text(), fmt.Sprint(`"may":`, !readOnly))
		if !readOnly {
			Contains(t, confirmSQL(editor, name+"_execute", insert).Text(), `"rowsAffected":1`)
		}
	}
}

func TestAnAccountThatIsPromotedLaterIsRefused(t *testing.T) {
	t.Parallel()
	NeedPostgres(t)
	w, app := newWarehouse(t), New(t)
	var role string
	role, w.dsn = w.newRole(t)
	w.connect(app, "wh")
	editor := app.Client("editor")
	Equal(t, "before", editor.Call("wh_query", statement("SELECT 1")).Code(), "ok")

	w.exec(t, "ALTER ROLE "+role+" SUPERUSER")
	refused := confirmSQL(editor, "wh_execute", "DELETE FROM orders")
	Contains(t, refused.Text(), "upstream_error", "superuser", "nothing ran")
	Lacks(t, refused.Body, "CREATE ROLE", role)
	Equal(t, "the row", app.LastAction().Status, models.StatusErrored)
	Equal(t, "orders", w.orders(t), 50)
	Contains(t, app.SignIn("admin").Get("/connections/wh").Words(), "CREATE ROLE")

	app.Apply("connections: [{name: wh, allow_superuser: true}]")
	Equal(t, "once the operator allows it", editor.Call("wh_query", statement(readsAFile)).Code(), "ok")
}
