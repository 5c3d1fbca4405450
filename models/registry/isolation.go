package registry

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// Isolation is what a file or a form says about keeping a system's users apart, and the system from the machine.
// What it leaves unset stays as it is.
type Isolation struct {
	Sharing        models.Sharing
	Paths          *models.Paths
	Sandbox        *bool
	AllowSuperuser *bool
}

// set runs after the address and the identity are set, since what fits depends on them.
func (i Isolation) set(connection *models.Connection, actor models.Actor) error {
	before := *connection
	if err := i.setSharing(connection); err != nil {
		return err
	}
	if err := i.setSandbox(connection); err != nil {
		return err
	}
	connection.AllowSuperuser = *cmp.Or(i.AllowSuperuser, &connection.AllowSuperuser)
	switch {
	case connection.AllowSuperuser && !connection.Kind.Traits().IsDatabase:
		return models.Invalid("allow_superuser", "allow_superuser belongs to kind sql")
	case actor.Operator:
		return nil
	case connection.IsLocal() && sandbox(connection) != sandbox(&before):
		return models.Forbidden("only the operator may set a connection's paths or turn off its sandbox")
	case connection.AllowSuperuser && !before.AllowSuperuser:
		return models.Forbidden("only the operator may allow a superuser")
	}
	return nil
}

func (i Isolation) setSharing(connection *models.Connection) error {
	connection.Sharing = cmp.Or(i.Sharing, connection.Sharing)
	if err := models.OneOf("sharing", connection.Sharing, models.SharingMember, models.SharingShared); err != nil {
		return err
	}
	switch {
	case i.Sharing == models.SharingShared && !connection.Kind.Traits().KeepsSessions:
		return models.Invalid("sharing", "sharing belongs to kind mcp")
	case i.Sharing == models.SharingShared && !connection.Identity.IsShared():
		return models.Invalid("sharing", "members who call as themselves cannot share a process or session: use sharing: member")
	case !connection.Identity.IsShared():
		connection.Sharing = models.SharingMember
	}
	return nil
}

func (i Isolation) setSandbox(connection *models.Connection) error {
	if !connection.IsLocal() {
		// They were given for a command, and must not wait for the next one.
		connection.Paths = models.Paths{}
		connection.Unconfined = false
	}
	if i.Paths != nil {
		connection.Paths = *i.Paths
	}
	if i.Sandbox != nil {
		connection.Unconfined = !*i.Sandbox
	}
	switch {
	case connection.IsLocal():
		return checkPaths(connection.Paths)
	case connection.Unconfined:
		return models.Invalid("sandbox", "sandbox belongs to a command")
	case !connection.Paths.IsEmpty():
		return models.Invalid("paths", "paths belong to a command")
	}
	return nil
}

func checkPaths(paths models.Paths) error {
	for _, path := range slices.Concat(paths.Read, paths.Write) {
		switch {
		case models.Storable(path) != path:
			return models.Invalid("paths", "a path holds a NUL or bytes that are not UTF-8")
		case strings.HasPrefix(path, "~"):
			return models.Invalid("paths", "%q starts with ~, which only a shell expands: write ${HOME}", models.Clip(path, 80))
		case !filepath.IsAbs(path):
			return models.Invalid("paths", "%q is not a full path", models.Clip(path, 80))
		}
	}
	return nil
}

func sandbox(c *models.Connection) string {
	return fmt.Sprintf("%t %q %q", c.Unconfined, c.Paths.Read, c.Paths.Write)
}

// isolation is what a running process or session must be restarted for.
func isolation(c *models.Connection) string {
	return fmt.Sprint(c.Sharing, sandbox(c), c.AllowSuperuser)
}

func addIsolationFields(fields models.Fields, connection *models.Connection) {
	if connection.Kind.Traits().KeepsSessions {
		fields["sharing"] = string(connection.Sharing)
	}
	if connection.Kind.Traits().IsDatabase {
		fields["allow_superuser"] = strconv.FormatBool(connection.AllowSuperuser)
	}
	if connection.IsLocal() {
		fields["sandbox"] = strconv.FormatBool(!connection.Unconfined)
		fields["may read"] = strings.Join(connection.Paths.Read, ", ")
		fields["may write"] = strings.Join(connection.Paths.Write, ", ")
	}
}
