package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/registry"
)

// readCA puts the certificates in place of their file's path.
func (c *Connection) readCA(locate func(string) (string, error)) error {
	if c.CA == nil || *c.CA == "" || strings.Contains(*c.CA, registry.PEMStart) {
		return nil
	}
	path, err := locate(*c.CA)
	if err != nil {
		return err
	}
	source, err := os.Open(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// Clipped, since what is no path may be a key without its first line.
		return models.Invalid("ca", "the ca %q cannot be read: %s", models.Clip(*c.CA, 40), failure.Err)
	}
	defer func() { _ = source.Close() }() // only read
	file, err := io.ReadAll(io.LimitReader(source, registry.MaxCABytes+1))
	if err != nil {
		return models.Invalid("ca", "the ca cannot be read: %s", err)
	}
	bundle, err := registry.CleanCA(string(file))
	if err == nil && bundle == "" {
		return models.Invalid("ca", `the file %s is empty. To trust no further certificates, write ca: ""`, path)
	}
	c.CA = &bundle
	return err
}
