package main

import (
	"context"
	"fmt"
)

type backupCommand struct {
	File string `arg:"" help:"The new file. It must not exist."`
}

func (c *backupCommand) Run(ctx context.Context, env *environment) error {
	storage, err := env.storage()
	if err != nil {
		return err
	}
	if err := storage.Backup(ctx, c.File); err != nil {
		return err
	}
	fmt.Printf("Wrote %s.\nIt does not hold the secret key, and cannot be restored without it. Keep a copy of %s, apart from it.\n", c.File, storage.KeySource())
	return nil
}
