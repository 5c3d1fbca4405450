package web_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// mayDecide names the functions of handlers and commands that may look at someone's rights, and why.
var mayDecide = map[string]string{
	"handlers/api/route.go admit":       "admits to a route",
	"handlers/dashboard/visit.go admit": "admits to a route",
	"handlers/dashboard/visit.go meets": "admits to a route",

	"handlers/dashboard/join.go Join":          "keeps how the same user signed in",
	"handlers/dashboard/members.go afterRoles": "chooses the next page",
}

// decidingCalls ask for a right, or refuse for the lack of one.
var decidingCalls = []string{"Can", "Require", "RequireExport", "IsAgent", "SeesAllConnections", "Forbidden"}

// lastNames is the last two names of an expression such as v.Actor.UserID, or of the function that it calls.
func lastNames(expression ast.Expr) (owner, name string) {
	switch e := expression.(type) {
	case *ast.CallExpr:
		return lastNames(e.Fun)
	case *ast.SelectorExpr:
		_, owner = lastNames(e.X)
		return owner, e.Sel.Name
	case *ast.Ident:
		return "", e.Name
	}
	return "", ""
}

// isIdentityOrRank spots what an ownership test or a comparison of levels has on one side.
func isIdentityOrRank(expression ast.Expr) bool {
	owner, name := lastNames(expression)
	isUser := strings.EqualFold(owner, "Actor") || owner == "User"
	return isUser && slices.Contains([]string{"ID", "UserID", "Email", "Surface"}, name) ||
		slices.Contains([]string{"LevelOf", "LevelView", "LevelEdit", "LevelOwn"}, name)
}

func isDecision(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.CallExpr:
		owner, name := lastNames(n)
		return slices.Contains(decidingCalls, name) || owner == "Permissions" && name == "Has" ||
			(name == "EqualFold" || name == "Includes") && slices.ContainsFunc(n.Args, isIdentityOrRank)
	case *ast.SelectorExpr:
		owner, name := lastNames(n)
		return name == "Operator" && owner != "models"
	case *ast.KeyValueExpr:
		_, name := lastNames(n.Value)
		return name == "CodeForbidden"
	case *ast.BinaryExpr:
		return (n.Op == token.EQL || n.Op == token.NEQ) && (isIdentityOrRank(n.X) || isIdentityOrRank(n.Y))
	}
	return false
}

// decidersIn names the file's functions that decide. Any other declaration that does is named "var".
func decidersIn(t *testing.T, source string) (names []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	Must(t, err)
	for _, declaration := range file.Decls {
		name := "var"
		if function, ok := declaration.(*ast.FuncDecl); ok {
			name = function.Name.Name
		}
		if slices.ContainsFunc(slices.Collect(ast.Preorder(declaration)), isDecision) {
			names = append(names, name)
		}
	}
	return names
}

func TestHandlersLeaveRightsToTheDomain(t *testing.T) {
	t.Parallel()
	for _, decision := range []string{
		`v.Actor.Require(p)`, `r.Actor.Can(p)`, `r.Actor.IsAgent()`, `v.Actor.Operator`, `v.Actor.Permissions.Has(p)`,
		`models.Forbidden("no")`, `models.Error{Code: models.CodeForbidden}`, `grant.UserID != v.Actor.UserID`,
		`level == models.LevelOwn`, `level.Includes(models.LevelEdit)`, `strings.EqualFold(email, v.Actor.Email)`,
	} {
		Equal(t, decision+" is caught", len(decidersIn(t, "package p; var _ = "+decision)), 1)
	}

	root, found := os.DirFS(".."), 0
	check := func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		Must(t, err)
		for _, function := range decidersIn(t, string(source)) {
			found++
			if mayDecide[name+" "+function] == "" {
				t.Errorf("%s: %s decides who may do what: move the rule to the models", name, function)
			}
		}
		return nil
	}
	Must(t, fs.WalkDir(root, "handlers", check))
	Must(t, fs.WalkDir(root, "cmd/behalf", check))
	Equal(t, "the walk found the admission of routes", found >= 3, true)
}
