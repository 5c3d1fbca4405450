package web_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const (
	kindTable    = "models/kind.go"
	connectorMap = "models/guard/internal/fleet/fleet.go"
	connectors   = "models/guard/internal/connector/"
)

func readSource(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(path.Join("..", name))
	Must(t, err)
	return string(text)
}

// kindConstants reads the names from the table's file, so that a new kind is covered too.
func kindConstants(t *testing.T) (names []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(Kind\w+) +Kind = "`).FindAllStringSubmatch(readSource(t, kindTable), -1) {
		names = append(names, match[1])
	}
	Equal(t, "constants, one for each row of the table", len(names), len(models.Kinds()))
	return names
}

func mustAskForTraits(name string) bool {
	if name == kindTable || name == connectorMap || under(name, connectors) {
		return false
	}
	if strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, "_templ.go") {
		return false
	}
	return path.Ext(name) == ".go" || path.Ext(name) == ".templ"
}

func TestKindsAreNamedOnlyByTheTableAndTheConnectors(t *testing.T) {
	t.Parallel()
	constant := regexp.MustCompile(`\b(` + strings.Join(kindConstants(t), "|") + `)\b`)
	checked := 0
	Must(t, fs.WalkDir(os.DirFS(".."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !mustAskForTraits(name) {
			return err
		}
		checked++
		for _, found := range constant.FindAllString(readSource(t, name), -1) {
			t.Errorf("%s names %s: ask for one of the traits in %s", name, found, kindTable)
		}
		return nil
	}))
	Equal(t, "the walk found the source", checked > 50, true)
}

func TestEveryKindHasAConnector(t *testing.T) {
	t.Parallel()
	source := readSource(t, connectorMap)
	for _, name := range kindConstants(t) {
		Equal(t, name+" is in the map of "+connectorMap, strings.Contains(source, "models."+name+":"), true)
	}
}
