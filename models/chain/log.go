package chain

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// log is a table that the chain covers. Besides the columns listed here it has id, ref and workspace_id, and an
// index on (workspace_id, id). A workspace's rows must become visible in the order of their ids.
//
// A column with a zero value adds nothing to a digest. So a new one goes at the end of its list, with a zero default.
type log struct {
	name, table string
	columns     string // created_at among them
	running     string // the condition for a row that is not finished
	payloads    string // the columns that a purge blanks
	blank       string // the assignments that give each of them its zero value
}

var (
	actions = &log{
		name: "actions", table: "ai_actions", running: "status = 'running'",
		columns: `replica_id, created_at, user_id, user_email, client, grant_id, session_id, source, tool_name, connection, environment,
			risk_tier, status, error, gate, preview, approval_ref, record_count, duration_ms, trace, replay_of, untrusted`,
		payloads: "inputs_exact, inputs_json, result_json", blank: "inputs_exact = FALSE, inputs_json = '', result_json = ''",
	}
	readers = &log{
		name: "readers", table: "mcp_request_events", running: "status = 'running'",
		columns:  "replica_id, created_at, source, tool_name, visitor, client, status, error, record_count, duration_ms, denied, email, domain",
		payloads: "inputs_json", blank: "inputs_json = ''",
	}
	admin = &log{
		name: "admin", table: "admin_events", running: "FALSE",
		columns: "created_at, actor, source, action, target, before_json, after_json",
	}
	logs = []*log{actions, readers, admin}
)

// scan digests up to limit of the rows that meet the condition, in the order of their ids.
func (p place) scan(ctx context.Context, q models.Querier, limit int, condition string, args ...any) ([]entry, error) {
	selected := strings.TrimSuffix("id, ref, "+p.running+", "+p.columns+", "+p.payloads, ", ")
	rows, err := q.QueryContext(ctx, "SELECT "+selected+" FROM "+p.table+" WHERE "+condition+" AND workspace_id = ? ORDER BY id LIMIT ?", append(args, p.workspaceID, limit)...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports its failures
	var e entry
	var row, payload digester
	targets := []any{&e.id, &e.ref, &e.running}
	for range strings.Count(p.columns, ",") + 1 {
		targets = append(targets, &row)
	}
	for range strings.Fields(p.payloads) {
		targets = append(targets, &payload)
	}
	var entries []entry
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		e.row, e.payload = row.sum(), payload.sum()
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

// digester takes a row's columns one after another, in a form that is the same on both databases.
type digester struct {
	text   []byte
	column byte
}

var blankPayload = new(digester).sum()

// Scan takes the next column.
func (d *digester) Scan(value any) error {
	d.column++
	switch value := value.(type) {
	case string:
		d.addText('s', value)
	case []byte:
		d.addText('b', string(value))
	case int64:
		d.addNumber('i', value)
	case bool:
		if value {
			d.addNumber('i', 1)
		}
	case time.Time:
		d.addNumber('t', value.UnixMicro())
	case nil:
	default:
		d.addText('?', fmt.Sprint(value)) // SQLite lets an edit put any type into any column
	}
	return nil
}

func (d *digester) addNumber(kind byte, number int64) {
	if number != 0 {
		d.text = binary.AppendVarint(append(d.text, d.column, kind), number)
	}
}

func (d *digester) addText(kind byte, text string) {
	d.addNumber(kind, int64(len(text)))
	d.text = append(d.text, text...)
}

// sum returns the digest, and starts the next row.
func (d *digester) sum() digest {
	sum := sha256.Sum256(d.text)
	d.text, d.column = d.text[:0], 0
	return sum
}
