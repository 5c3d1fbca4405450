package e2e

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestTheTrailCanBeReadWhenNoFileCanGrow(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		Missing(t, "sh")
	}
	i := installOnSQLite(t)
	i.feed("members: [{email: admin@example.com, roles: [admin]}]", "apply", "-")
	withoutRoom := func(arguments string) (string, error) {
		command := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 0 && exec "$0" `+arguments, i.binary)
		command.Env = i.env
		output, err := command.CombinedOutput()
		return string(output), err
	}
	said, err := withoutRoom("audit export --log admin")
	Contains(t, said, "admin@example.com", "this export is not in the admin log")
	Must(t, err)
	said, err = withoutRoom("pause")
	Equal(t, "a change fails", err != nil, true)
	Contains(t, said, "nothing can be stored")
	Equal(t, "pauses", strings.Count(i.run("audit", "export", "--log", "admin"), "pause"), 0)
}
