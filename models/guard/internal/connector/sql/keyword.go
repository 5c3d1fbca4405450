package sql

import (
	"slices"
	"strings"
)

var (
	// neverRun would end the gateway's transaction, or use a protocol or files that a tool has no use for.
	neverRun = []string{"ABORT", "BEGIN", "COMMIT", "COPY", "END", "PREPARE", "RELEASE", "ROLLBACK", "SAVEPOINT", "START"}
	// notReads are what PostgreSQL lets a read-only transaction do, though it is no read.
	notReads = []string{"ANALYSE", "ANALYZE", "CHECKPOINT", "CLUSTER", "LOAD", "LOCK", "NOTIFY", "REINDEX"}
)

// checkKind refuses the kinds of statement that PostgreSQL's transaction would not hold back.
func checkKind(s statement) error {
	switch word := firstWord(s.sql); {
	case word == "":
		return errOneStatement
	case slices.Contains(neverRun, word):
		return rejection(word + " is not available: each call is one statement in a transaction of its own")
	case !s.write && slices.Contains(notReads, word):
		return rejection(word + " is not available in a read-only transaction")
	}
	return nil
}

// firstWord returns the first run of letters outside PostgreSQL's comments, in capitals.
// Whatever else comes before it is a bracket, a semicolon, a space or a syntax error.
func firstWord(sql string) string {
	isOther := func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }
	for depth := 0; sql != ""; {
		switch {
		case strings.HasPrefix(sql, "/*"):
			depth, sql = depth+1, sql[2:]
		case depth > 0 && strings.HasPrefix(sql, "*/"):
			depth, sql = depth-1, sql[2:]
		case depth == 0 && strings.HasPrefix(sql, "--"):
			sql = strings.TrimLeftFunc(sql, func(r rune) bool { return r != '\n' && r != '\r' })
		case depth > 0 || isOther(rune(sql[0])):
			sql = sql[1:]
		default:
			if end := strings.IndexFunc(sql, isOther); end >= 0 {
				sql = sql[:end]
			}
			return strings.ToUpper(sql)
		}
	}
	return ""
}
