package dbtest

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWorkspaceFollowsTheBubblesClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(t)
		time.Sleep(48 * time.Hour)
		w.AddMember("ana", "editor")
		Equal(t, "between two joins", w.Member("ana").JoinedAt.Sub(w.Member("admin").JoinedAt), 48*time.Hour)
		Equal(t, "the dump holds her", strings.Contains(w.Dump(), Email("ana")), true)
		Equal(t, "the next database holds her", strings.Contains(New(t).Dump(), Email("ana")), false)
	})
}
