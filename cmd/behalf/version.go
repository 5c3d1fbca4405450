package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/behalf-gateway/behalf/migrations"
	"github.com/behalf-gateway/behalf/web"
)

type versionCommand struct{}

func (*versionCommand) Run() error {
	commit := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = fmt.Sprintf("commit %.12s, ", setting.Value)
			}
		}
	}
	_, err := fmt.Printf("behalf %s (%sschema %d, %s, %s/%s)\n", web.Version(), commit, migrations.Latest(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
