package sql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

type plan struct {
	Type         string  `json:"Node Type"`
	Relationship string  `json:"Parent Relationship"`
	Rows         float64 `json:"Plan Rows"`
	Plans        []plan  `json:"Plans"`
}

// Estimate asks PostgreSQL's planner how many rows a write would change. The statement is not run.
func Estimate(ctx context.Context, o Options, t Target, sql string) (rows int64, known bool, err error) {
	if t.DSN.SQLite || strings.ContainsRune(sql, 0) || !slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE", "WITH"}, firstWord(sql)) {
		return 0, false, nil
	}
	// After a list of options the grammar takes no other, so sql cannot add ANALYZE.
	out, err := run(ctx, Options{Timeout: o.Timeout}, t, statement{sql: "EXPLAIN (ANALYZE false, FORMAT JSON) " + sql})
	if _, refused := errors.AsType[rejection](err); refused {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, t.present(err)
	}
	var plans []struct{ Plan plan }
	// A deep plan comes as a string.
	if readable := json.Unmarshal([]byte(rawjson.Plain(out.first("QUERY PLAN"))), &plans) == nil; !readable {
		return 0, false, nil
	}
	var total float64
	for _, p := range plans {
		written, writes := p.Plan.written()
		total, known = total+written, known || writes
	}
	return int64(min(total, 1<<62)), known, nil
}

// written adds up the rows that feed each writing node. The node's own count is only what it returns.
func (p plan) written() (rows float64, writes bool) {
	for _, child := range p.Plans {
		if p.Type == "ModifyTable" && (child.Relationship == "Outer" || child.Relationship == "Member") {
			rows, writes = rows+child.Rows, true
		}
		below, writesBelow := child.written()
		rows, writes = rows+below, writes || writesBelow
	}
	return rows, writes
}
