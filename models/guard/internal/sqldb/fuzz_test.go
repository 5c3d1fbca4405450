package sqldb

import (
	"strings"
	"testing"
)

// Whatever comments hold, PostgreSQL skips them, and so must the check.
func FuzzNoCommentHidesAKeyword(f *testing.F) {
	f.Add("SELECT 1", "SELECT", uint8(0), "")
	f.Add("-- ' \"", "*/ SELECT /*", uint8(2), " AND CHAIN")
	f.Add("é\n$$", "\xff", uint8(13), "*/ SELECT")
	f.Fuzz(func(t *testing.T, block, line string, pick uint8, rest string) {
		block = strings.NewReplacer("/", "/ ", "*", "* ").Replace(block)
		line = strings.NewReplacer("\n", "", "\r", "").Replace(line)
		word := neverRun[int(pick)%len(neverRun)]
		for _, before := range []string{"/*" + block + "*/", "; /*/*" + block + "*/" + block + "*/\t", "--" + line + "\r", "/*--*/--" + line + "\n/*" + block + "*/"} {
			if sql := before + strings.ToLower(word) + " " + rest; firstWord(sql) != word || checkKind(statement{sql: sql, write: true}) == nil {
				t.Fatalf("%q is taken to start with %q", sql, firstWord(sql))
			}
			if sql := before + "select " + rest; checkKind(statement{sql: sql}) != nil {
				t.Fatalf("%q is refused", sql)
			}
		}
	})
}
