package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kballard/go-shellquote"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/web"
)

// exampleConfig stands for the reader's own file. It is not quoted, so that their shell expands it.
const exampleConfig = "~/.cursor/mcp.json"

// storageFlags is what another command needs, to reach the same database. It never repeats a database's address.
func (e *environment) storageFlags() string {
	switch {
	case e.DatabaseURL != "" && e.DatabaseURL != os.Getenv("BEHALF_DATABASE_URL"):
		return " --database-url URL"
	case e.DatabaseURL != "" || e.Data == "":
		return ""
	}
	folder, err := filepath.Abs(e.Data)
	if err != nil {
		folder = e.Data
	}
	return " " + shellquote.Join("--data", folder)
}

// printFirstSteps follows the setup link.
func (e *environment) printFirstSteps() {
	fmt.Printf("The Overview then leads you on. To bring in your client's MCP servers, for admins to use:\n\n"+
		"  behalf import %s --access role:admin=edit%s\n\n", exampleConfig, e.storageFlags())
}

// setupAdvice says how the first admin is made, or is "" if anyone can sign in already.
func (e *environment) setupAdvice(ctx context.Context, app *web.App) (string, error) {
	hasOperator, err := models.HasOperator(ctx, app.DB)
	if err != nil || hasOperator {
		return "", err
	}
	link, err := models.SettingSetupLink.Get(ctx, app.DB)
	if err != nil {
		return "", err
	} else if link != "" {
		return "Behalf has no first admin yet. Open the setup link that behalf serve printed, " +
			"or restart it for a new one.", nil
	}
	place, flag := app.DB.Folder(), "--data"
	if place == "" {
		place, flag = "this database", "--database-url"
	}
	const advice = "No server has run on %s yet. If yours is running, it has another %s: import again with that one.\n" +
		"Otherwise start it, and open the setup link that it prints:\n\n  behalf serve%s\n"
	return fmt.Sprintf(advice, place, flag, e.storageFlags()), nil
}
