package sql

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/dsn"
)

// administrator is the superuser of the target's database.
func administrator(t *testing.T, target Target) Target {
	d, err := dsn.Parse(os.Getenv("BEHALF_TEST_DATABASE_URL"), true)
	must(t, err)
	d.Database = target.DSN.Database
	return Target{DSN: d, AllowSuperuser: true}
}

func TestPostgresRefusesAccountsThatGrantsDoNotBound(t *testing.T) {
	target := postgresTarget(t)
	admin := administrator(t, target)
	names := strings.NewReplacer("$me", target.DSN.User, "$other", target.DSN.User+"_x")
	direct(t, admin, names.Replace("CREATE ROLE $other; ALTER ROLE $me NOINHERIT; GRANT $other TO $me"))
	t.Cleanup(func() { direct(t, admin, names.Replace("DROP OWNED BY $other; DROP ROLE $other")) })
	// An account that hides the catalog's functions behind its own.
	direct(t, admin, names.Replace(`CREATE FUNCTION public.pg_has_role(oid, oid, text) RETURNS bool LANGUAGE sql AS 'SELECT false';
		ALTER ROLE $me SET search_path = public, pg_catalog`))

	type promotion struct{ give, take, reason string }
	promotions := []promotion{
		{"ALTER ROLE $me SUPERUSER", "ALTER ROLE $me NOSUPERUSER", "is a superuser"},
		{"ALTER ROLE $me SUPERUSER; ALTER ROLE $me SET role = $other", "ALTER ROLE $me NOSUPERUSER; ALTER ROLE $me RESET role", "is a superuser"},
		{"ALTER ROLE $other SUPERUSER", "ALTER ROLE $other NOSUPERUSER", "can become the superuser $other"},
		{"GRANT pg_read_server_files TO $me", "REVOKE pg_read_server_files FROM $me", "pg_read_server_files"},
		{"GRANT pg_write_server_files TO $other", "REVOKE pg_write_server_files FROM $other", "pg_write_server_files"},
		{"GRANT pg_execute_server_program TO $other", "REVOKE pg_execute_server_program FROM $other", "pg_execute_server_program"},
		{"GRANT ALL ON FUNCTION pg_read_file(text) TO $other", "REVOKE ALL ON FUNCTION pg_read_file(text) FROM $other", "may run pg_read_file"},
		{"GRANT ALL ON FUNCTION lo_import(text) TO PUBLIC", "REVOKE ALL ON FUNCTION lo_import(text) FROM PUBLIC", "may run lo_import"},
	}
	old, _ := answer(t, Options{}, target, "query", sqlArgument("SELECT WHERE current_setting('server_version_num')::int < 160000"))
	if strings.Contains(old, `"rowCount":1`) {
		promotions = append(promotions, promotion{"ALTER ROLE $other CREATEROLE", "ALTER ROLE $other NOCREATEROLE", "CREATEROLE"})
	}
	for _, p := range promotions {
		direct(t, admin, names.Replace(p.give))
		_, err := Call(t.Context(), Options{}, target, "execute", sqlArgument("DELETE FROM items"))
		failed := expectFailure(t, err, "superuser")
		if !strings.Contains(failed.Detail, names.Replace(p.reason)) || !strings.Contains(failed.Detail, "CREATE ROLE") {
			t.Errorf("%s: got %s", p.give, failed.Detail)
		}
		_, _, err = Estimate(t.Context(), Options{}, target, "DELETE FROM items")
		_ = expectFailure(t, err, "superuser")
		allowed := target
		allowed.AllowSuperuser = true
		expect(t, Options{}, allowed, "query", "SELECT 1")
		direct(t, admin, names.Replace(p.take))
	}
	expectUnchanged(t, target)
}

func TestRoleAdviceIsStoredWhole(t *testing.T) {
	name := strconv.Quote(strings.Repeat("x", 63))
	advice := layout{Database: name, Schemas: slices.Repeat([]string{name}, 100)}.roleAdvice(false)
	const otherText = 500
	if padded := advice + strings.Repeat(" ", otherText); shorten(padded) != padded || !strings.Contains(advice, "more schemas") {
		t.Errorf("got %d bytes: %s", len(advice), advice)
	}
	if advice := (layout{Database: "empty", OpenToAll: true}).roleAdvice(true); !strings.Contains(advice, "SCHEMA public TO") {
		t.Errorf("got %s", advice)
	}
}
