package sql

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

func TestTools(t *testing.T) {
	for readOnly, want := range map[bool]string{true: "schema query", false: "schema query execute"} {
		var names []string
		for _, raw := range Tools(readOnly) {
			tool, err := rawjson.ParseObject(raw)
			must(t, err)
			names = append(names, tool.Text("name"))
			hints, writes := tool.Object("annotations"), tool.Text("name") == "execute"
			if hints.IsTrue("readOnlyHint") == writes || hints.IsTrue("destructiveHint") != writes {
				t.Errorf("wrong hints: %s", raw)
			}
		}
		if strings.Join(names, " ") != want {
			t.Errorf("got %v, want %s", names, want)
		}
	}
}

func TestQueryRefusesWrites(t *testing.T) {
	onBoth(t, func(t *testing.T, target Target) {
		expectRefused(t, target, "query", "only", "INSERT INTO items VALUES (4, 'd')", "UPDATE items SET name = 'x' RETURNING id",
			"DELETE FROM items", "DROP TABLE parts", "CREATE TABLE more (a int)", "CREATE TEMP TABLE more (a int)",
			"ALTER TABLE items ADD b int", "WITH x AS (SELECT 1) DELETE FROM items", "ANALYZE")
		for _, tool := range []string{"query", "execute"} {
			expectRefused(t, target, tool, "", "SELECT 1; DELETE FROM items", "DELETE FROM items; SELECT 1", "DELETE FROM items; nonsense",
				"COMMIT; DELETE FROM items", "COMMIT", "; /* x */ end", "ROLLBACK", "BEGIN", "SAVEPOINT a", "", " ; -- nothing",
				"DELETE FROM items\x00 WHERE id = 9", "SELEC 1", "UPDATE items SET id = $1 WHERE id = 1")
		}
		expect(t, Options{}, target, "query", "/* a; */ SELECT ';' AS a; -- done\n ; /* b */", `[{"a":";"}]`)
		target.ReadOnly = true
		_, err := Call(t.Context(), Options{}, target, "execute", sqlArgument("DELETE FROM items"))
		_ = expectFailure(t, err, "read-only")
		expectUnchanged(t, target)
	})
}

func TestExecute(t *testing.T) {
	onBoth(t, func(t *testing.T, target Target) {
		for _, bad := range []string{`[]`, `{"sql":1}`, `{"sql":"SELECT 1","sql":"DELETE FROM items"}`, `{"SQL":"DELETE FROM items"}`} {
			if text, isError := answer(t, Options{}, target, "execute", []byte(bad)); !isError {
				t.Errorf("%s: %s", bad, text)
			}
		}
		expectRefused(t, target, "execute", "constraint", "INSERT INTO items VALUES (4, 'd'), (1, 'e')", "INSERT INTO parts VALUES (9)")
		expect(t, Options{MaxRows: 1}, target, "execute", "UPDATE items SET name = 'x' RETURNING id", `"rowCount":1,"rowsAffected":3,"truncated":true`)
		expect(t, Options{}, target, "query", "SELECT count(*) AS n FROM items WHERE name = 'x'", `[{"n":3}]`)
		expect(t, Options{}, target, "execute", "CREATE TEMP TABLE mine (a int)", `"rows":[],"rowCount":0,"rowsAffected":0`)
		if text, isError := answer(t, Options{}, target, "query", sqlArgument("SELECT * FROM mine")); !isError {
			t.Errorf("a temporary table outlived its call: %s", text)
		}
	})
}

func TestSchema(t *testing.T) {
	onBoth(t, func(t *testing.T, target Target) {
		for arguments, want := range map[string]string{`{}`: "name text", `{"table":"items"}`: `"column":"name"`,
			`{"table":"parts"}`: "items(id)", `{"table":"items') --"}`: "no such table or view"} {
			if text, _ := answer(t, Options{}, target, "schema", []byte(arguments)); !strings.Contains(text, want) {
				t.Errorf("%s: got %s, want %s", arguments, text, want)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, target Target) {
		expect(t, Options{MaxRows: 3}, target, "query", "SELECT * FROM items", `"rowCount":3}`)
		expect(t, Options{MaxRows: 5}, target, "query", endless+"SELECT i FROM n", `"rowCount":5,"truncated":true`, "limit of 5 rows")
		expect(t, Options{MaxResultBytes: 2000}, target, "query", endless+`SELECT i, '"\' AS q FROM n`, `{"i":2,`, "size limit of 2000 bytes")
		huge := "SELECT repeat('x', 3000000)"
		if target.DSN.SQLite {
			huge = "SELECT zeroblob(3000000)"
		}
		expect(t, Options{MaxResultBytes: 2000}, target, "query", huge, `"rowCount":0,"truncated":true`)

		// The first row comes at once, and the second never.
		const slow = endless + "SELECT i FROM n WHERE i < 2"
		for tool, sql := range map[string]string{"query": slow, "execute": "INSERT INTO items " + endless + "SELECT i + 10, 'x' FROM n WHERE i < 2"} {
			_, err := Call(t.Context(), Options{Timeout: 200 * time.Millisecond}, target, tool, sqlArgument(sql))
			_ = expectFailure(t, err, "time limit of 200ms")
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			_, err = Call(ctx, Options{Timeout: time.Hour}, target, tool, sqlArgument(sql))
			cancel()
			_ = expectFailure(t, err, "cancelled")
		}
		if !target.DSN.SQLite {
			expect(t, Options{}, target, "query", stillRunning, `"rowCount":0`)
		}
		expectUnchanged(t, target)
	})
}

func TestValues(t *testing.T) {
	onBoth(t, func(t *testing.T, target Target) {
		expect(t, Options{}, target, "query", "SELECT 9007199254740993 AS big, 7 AS a, NULL AS none, '' AS empty, 'é' AS a",
			`[{"big":"9007199254740993","a":[7,"é"],"none":null,"empty":""}]`)
		if target.DSN.SQLite {
			expect(t, Options{}, target, "execute", "CREATE TABLE log (at DATETIME DEFAULT '2024-01-02 03:04')")
			expect(t, Options{}, target, "execute", "INSERT INTO log DEFAULT VALUES")
			expect(t, Options{}, target, "query", "SELECT at, x'00ff' b, x'' e, CAST(x'61ff00' AS TEXT) s, -9e999 i, 0.1 f FROM log",
				`{"at":"2024-01-02 03:04","b":"\\x00ff","e":"\\x","s":"a�\u0000","i":"-Infinity","f":0.1}`)
			return
		}
		expect(t, Options{}, target, "query", `SELECT 12345678901234567890.10 d, 'NaN'::float8 n, 0.1::float4 f, true t, '\x00ff'::bytea b,
			timestamp '2024-01-02 03:04' at, '{"a": 9007199254740993}'::jsonb j, '{"a":1,"a":2}'::json twice`, `"d":"numeric"`,
			`{"d":"12345678901234567890.10","n":"NaN","f":0.1,"t":true,"b":"\\x00ff","at":"2024-01-02 03:04:00",`+
				`"j":{"a":9007199254740993},"twice":"{\"a\":1,\"a\":2}"}`)
	})
}

func FuzzFirstWord(f *testing.F) {
	for _, seed := range []string{"", "select 1", "/* /* */ x */ copy", "--\rEND", "/*/", "(\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if word := firstWord(text); firstWord("; /* a /* b */ c */ -- d\r"+text) != word || !strings.Contains(strings.ToUpper(text), word) {
			t.Fatalf("%q: got %q", text, word)
		}
		if word := firstWord("--" + strings.NewReplacer("\n", "", "\r", "").Replace(text) + "\ncommit " + text); word != "COMMIT" {
			t.Fatalf("%q hid COMMIT: %q", text, word)
		}
	})
}
