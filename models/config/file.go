// Package config reads, applies and writes the file that describes a workspace.
package config

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/behalf-gateway/behalf/models"
)

// File describes a workspace. What it leaves out stays as it is, unless it is applied with prune.
type File struct {
	Plan        models.Plan     `yaml:"plan,omitempty"`
	Settings    Settings        `yaml:"settings,omitempty"`
	Site        models.SiteSpec `yaml:"site,omitempty"`
	Retention   Retention       `yaml:"retention,omitempty"`
	Assistant   *Assistant      `yaml:"assistant,omitempty"`
	Roles       []Role          `yaml:"roles,omitempty"`
	Members     []Member        `yaml:"members,omitempty"`
	Connections []Connection    `yaml:"connections,omitempty"`
	Rules       []Rule          `yaml:"rules,omitempty"`
	Webhooks    []Webhook       `yaml:"webhooks,omitempty"`
	Bots        []Bot           `yaml:"bots,omitempty"`
	// BuiltInTools sets where built-in tools are visible, and their risk.
	BuiltInTools map[string]models.ToolSettings `yaml:"builtin_tools,omitempty"`
	// PausedMembers says, by address, which calls of a member's agents are held.
	PausedMembers map[string]models.Pause `yaml:"paused_members,omitempty"`

	// lines maps a path such as "connections/0/url" to its line in the source.
	lines  map[string]int
	source string
}

// Settings are the workspace's switches.
type Settings struct {
	Pages          *bool `yaml:"pages,omitempty"`
	RequirePasskey *bool `yaml:"require_passkey,omitempty"`
}

// Retention is how long the trail is kept: each is a length of time, or "forever".
type Retention struct {
	Rows     string `yaml:"rows,omitempty"`
	Payloads string `yaml:"payloads,omitempty"`
}

// Role is a custom role.
type Role struct {
	Name        string               `yaml:"name"`
	Description string               `yaml:"description,omitempty"`
	Permissions models.PermissionSet `yaml:"permissions,flow"`
}

// Member is a user and their roles.
type Member struct {
	Email string     `yaml:"email"`
	Roles []RoleTerm `yaml:"roles,omitempty,flow"`
	// Lapsed stands in place of Roles for a member whose roles have all ended.
	Lapsed bool `yaml:"lapsed,omitempty"`
}

// Connection is a system behind the gateway.
type Connection struct {
	Name        string                         `yaml:"name"`
	Kind        models.Kind                    `yaml:"kind,omitempty"`
	Environment models.Environment             `yaml:"environment,omitempty"`
	Command     []string                       `yaml:"command,omitempty,flow"`
	Env         map[string]string              `yaml:"env,omitempty"`
	URL         string                         `yaml:"url,omitempty"`
	Headers     map[string]string              `yaml:"headers,omitempty"`
	CA          *string                        `yaml:"ca,omitempty"`
	Plain       []string                       `yaml:"plain,omitempty,flow"`
	Secret      []string                       `yaml:"secret,omitempty,flow"`
	Redact      models.Redaction               `yaml:"redact,omitempty,flow"`
	Spec        string                         `yaml:"spec,omitempty"`
	Operations  *models.Operations             `yaml:"operations,omitempty"`
	DSN         string                         `yaml:"dsn,omitempty"`
	ReadOnly    *bool                          `yaml:"read_only,omitempty"`
	Superuser   *bool                          `yaml:"allow_superuser,omitempty"`
	Identity    *models.Identity               `yaml:"identity,omitempty"`
	Sharing     models.Sharing                 `yaml:"sharing,omitempty"`
	Paths       *models.Paths                  `yaml:"paths,omitempty"`
	Sandbox     *bool                          `yaml:"sandbox,omitempty"`
	MaxCalls    *int                           `yaml:"max_calls,omitempty"`
	Prefix      *string                        `yaml:"prefix,omitempty"`
	AcceptTools *bool                          `yaml:"accept_tools,omitempty"`
	Untrusted   *bool                          `yaml:"untrusted,omitempty"`
	Record      models.Recording               `yaml:"record,omitempty"`
	Disabled    *bool                          `yaml:"disabled,omitempty"`
	Access      map[string]AccessLine          `yaml:"access"`
	Requests    *Requests                      `yaml:"requests,omitempty,flow"`
	Tools       map[string]models.ToolSettings `yaml:"tools,omitempty"`

	document []byte // what Spec names, once Resolve has read it
}

// Resolve reads the OpenAPI documents and certificates that the file names by path, and makes other paths absolute.
// All are relative to dir.
func (f *File) Resolve(dir string, read func(io.Reader) ([]byte, error)) error {
	for i := range f.Connections {
		if err := f.Connections[i].resolve(dir, read); err != nil {
			return f.locate("/connections/"+strconv.Itoa(i), err)
		}
	}
	return nil
}

func (c *Connection) resolve(dir string, read func(io.Reader) ([]byte, error)) (err error) {
	locate := func(path string) (string, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return filepath.Abs(path)
	}
	if err := c.readCA(locate); err != nil {
		return err
	}
	if c.Paths != nil {
		for _, paths := range [][]string{c.Paths.Read, c.Paths.Write} {
			for i, path := range paths {
				if path == "" || strings.HasPrefix(path, "~") {
					continue // refused when it is saved
				}
				if paths[i], err = locate(path); err != nil {
					return err
				}
			}
		}
	}
	if path, isFile := strings.CutPrefix(c.DSN, "sqlite:"); isFile && path != "" {
		path, err = locate(path)
		c.DSN = "sqlite:" + path
	}
	if err != nil || c.Spec == "" || strings.Contains(c.Spec, "://") {
		return err
	}
	path, err := locate(c.Spec)
	if err != nil {
		return err
	}
	source, err := os.Open(path)
	if err != nil {
		return models.Invalid("spec", "%s", err)
	}
	defer func() { _ = source.Close() }() // only read
	c.Spec = filepath.Base(path)
	if c.document, err = read(source); err != nil {
		return models.Invalid("spec", "%s: %s", c.Spec, err)
	}
	return nil
}
