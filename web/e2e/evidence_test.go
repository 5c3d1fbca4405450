package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestVerifyNamesWhatWasTamperedWith(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed("members: [{email: admin@example.com, roles: [admin]}]", "apply", "-")
	Contains(t, i.run("audit", "verify"), "Nothing is sealed yet", "Not sealed yet: ")
	s := i.start("serve")
	s.client(i.token("admin", "cli")).Call("whoami", `{}`)
	Must(t, s.stop(syscall.SIGTERM))
	Lacks(t, i.run("audit", "verify"), "Not sealed yet")
	file := filepath.Join(t.TempDir(), "checkpoint.json")
	Must(t, os.WriteFile(file, []byte(i.run("audit", "checkpoint")), 0o600))
	i.token("admin", "later")
	i.env = append(i.env, "TZ=Asia/Kolkata")
	Contains(t, i.run("audit", "verify", "--checkpoint", file), "Intact: ", "Not sealed yet: 1 row", "reaches the checkpoint")
	Contains(t, i.fail("", "audit", "verify", "--checkpoint", os.DevNull), "not a checkpoint")
	Contains(t, i.fail("", "audit", "verify", "--checkpoint", ""), "read the checkpoint")

	i.exec("UPDATE ai_actions SET tool_name = 'other'")
	Contains(t, i.fail("", "audit", "verify"), "row "+i.export()[0].Text("ref")+" of the actions log was edited")
	i.exec("DELETE FROM seals")
	Contains(t, i.fail("", "audit", "verify", "--checkpoint", file), "the chain was cut off")
}

func TestTheServerPurgesAtStart(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed("retention: {rows: 7d}", "apply", "-")
	i.exec("UPDATE admin_events SET created_at = ?", time.Now().AddDate(0, 0, -8))
	i.start("serve")
	Eventually(t, "only the purge's event is left", func() bool {
		return i.export("--log", "admin", "--", "-action:audit.export")[0].Text("action") == "audit.purge"
	})
	Contains(t, i.run("audit", "verify"), "Intact: ")
}

func TestAnAdminSetsTheRetention(t *testing.T) {
	t.Parallel()
	b := signIn(t, install(t).demo().url, "admin")
	b.press("Settings")
	b.press("Retention")
	b.fill("Rows", "365d")
	b.press("Review and save")
	b.press("Save")
	b.sees("erased within the hour", "Newest seal")
	b.inspect("retention")
	b.open("/tools/named/list_pages")
	b.inspect("tool-mask")
}
