package web_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

const module = "github.com/behalf-gateway/behalf/"

// layers are in import order: a package may import only from its own layer and later ones.
var layers = []string{"cmd/", "web/", "handlers/", "views/", "models/assistant/", "models/guard/", "models/"}

// purePackages are those of ours that policy may import.
var purePackages = []string{"models", "models/rawjson", "models/httpargs", "models/redact", "models/mend"}

func layerOf(pkg string) int {
	if pkg == "models" {
		return len(layers)
	}
	if i := slices.IndexFunc(layers, func(prefix string) bool { return under(pkg, prefix) }); i >= 0 {
		return i
	}
	return len(layers) + 1 // static and migrations import nothing of ours
}

func under(pkg string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pkg+"/", prefix) })
}

// brokenRule names the rule that the import breaks, or returns "".
func brokenRule(pkg, imported string) string {
	ours, isOurs := strings.CutPrefix(imported, module)
	switch {
	case isOurs && layerOf(ours) < layerOf(pkg):
		return "imports point one way"
	case under(pkg, "models/") && under(imported, "github.com/labstack/", "github.com/a-h/templ/", "github.com/alexedwards/scs/"):
		return "the domain knows nothing of Echo, templ or scs"
	case under(pkg, "handlers/", "views/") && under(imported, "database/", "github.com/uptrace/", "github.com/jackc/"):
		return "handlers and views hold no SQL"
	case imported == "net/url": // it only parses
	case pkg == "models/policy" && (under(imported, "context/", "os/", "net/", "database/", "github.com/uptrace/") || isOurs && !slices.Contains(purePackages, ours)):
		return "policy does no I/O"
	case isOurs && under(ours, "web/webtest/", "models/guard/upstreamtest/", "models/dbtest/") && pkg != "web/webtest":
		return "test support stays out of the product"
	}
	return ""
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	for pkg, imported := range map[string]string{
		"models": module + "models/policy", "models/audit": module + "models/guard", "views": module + "handlers/dashboard", "web": module + "web/webtest",
		"models/guard": "github.com/labstack/echo/v4", "handlers/api": "github.com/uptrace/bun", "models/policy": "net/http",
		"models/approval": module + "models/dbtest",
	} {
		Equal(t, pkg+" importing "+imported+" is caught", brokenRule(pkg, imported) != "", true)
	}

	root, checked := os.DirFS(".."), 0
	Must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		checked++
		for _, spec := range file.Imports {
			if rule := brokenRule(path.Dir(name), strings.Trim(spec.Path.Value, `"`)); rule != "" {
				t.Errorf("%s imports %s, but %s", name, spec.Path.Value, rule)
			}
		}
		return nil
	}))
	Equal(t, "the walk found the source", checked > 50, true)
}
