package e2e

import (
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestAVariableNeitherDestroysNorWidens(t *testing.T) {
	t.Parallel()
	i := install(t)
	const admin = "{email: admin@example.com, roles: [admin]}"
	i.feed("members: ["+admin+", {email: ana@example.com, roles: [viewer]}]", "apply", "-")
	stray := i.with("BEHALF_PRUNE=true", "BEHALF_ALL=true", "BEHALF_SERVER=true", "BEHALF_FOR=1m")

	stdout, stderr, err := stray.try("members: ["+admin+"]", "apply", "-")
	Must(t, err)
	Contains(t, stdout, "Nothing to change")
	Contains(t, stderr, "BEHALF_PRUNE is ignored: give --prune on the command line")
	Contains(t, stray.fail("", "delegate", "ana@example.com"), "BEHALF_ALL is ignored")
	Contains(t, stray.run("ban", "ana@example.com"), "until the ban is lifted")
	Contains(t, stray.run("audit", "export", "--log", "admin"), `"scope":"workspace"`)
	Contains(t, i.with("BEHALF_DRY_RUN=true").feed("members: ["+admin+"]", "apply", "--prune", "-"), "Dry run")
	Contains(t, stray.feed("members: ["+admin+"]", "apply", "--prune", "-"), "member.remove")

	help := i.run("serve", "--help")
	Contains(t, help, "BEHALF_LISTEN", "BEHALF_PUBLIC_URL", "BEHALF_TRUSTED_PROXY", "BEHALF_SMTP_URL", "BEHALF_MAX_GRANT_AGE", "BEHALF_LOG_LEVEL")
	Lacks(t, help, "BEHALF_ALLOW_PRIVATE")
	s := i.with("BEHALF_ALLOW_PRIVATE=10.0.0.0/8", "BEHALF_TRUSTED_PROXY=0.0.0.0/0", "BEHALF_MAX_GRANT_AGE=365d").start("serve")
	for _, name := range []string{"ALLOW_PRIVATE", "TRUSTED_PROXY", "MAX_GRANT_AGE"} {
		Eventually(t, "the server warns of "+name, func() bool { return strings.Contains(s.log.String(), "BEHALF_"+name+" is ignored") })
	}
}
