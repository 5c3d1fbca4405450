package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const filesURL = "https://files.example.com/mcp"

// This package has a New of its own, so it cannot import dbtest's names.
var (
	must     = dbtest.Must
	operator = dbtest.Operator
)

func equal[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	dbtest.Equal(t, what, got, want)
}

type fixture struct {
	*dbtest.Workspace
	key *secrets.Key
}

// run gives a subtest a workspace and a clock of its own, which only time.Sleep advances.
func run(t *testing.T, name string, test func(*testing.T, fixture)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			key, err := secrets.NewKey(strings.Repeat("test key ", 5))
			must(t, err)
			test(t, fixture{dbtest.New(t), key})
		})
	})
}

// refusal is "" for no error, the field at fault for bad input, and otherwise the error's code.
func refusal(err error) string {
	coded, isCoded := errors.AsType[*models.Error](err)
	switch {
	case err == nil:
		return ""
	case !isCoded:
		return "internal: " + err.Error()
	case coded.Code == models.CodeInvalid && coded.Field != "":
		return coded.Field
	}
	return string(coded.Code)
}

// errorHas fails the test unless the error holds the text or, with no text, there is none.
func errorHas(t testing.TB, what string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got the error %v, want %q", what, err, text)
	}
}

type change = func(context.Context, *models.Change) error

// refuse commits after the refusal, so that no rollback hides what it wrote.
func (f fixture) refuse(what string, actor models.Actor, fn change, want string) {
	f.T.Helper()
	f.Unchanged(what, func() {
		must(f.T, f.Try(actor, func(ctx context.Context, c *models.Change) error {
			equal(f.T, what, refusal(fn(ctx, c)), want)
			return nil
		}))
	})
}

func (f fixture) state() *policy.State {
	f.T.Helper()
	state, err := new(Registry).Load(f.T.Context(), f.DB, f.ID)
	must(f.T, err)
	return state
}

// save only stores a connection: these tests contact none.
func (f fixture) save(spec ConnectionSpec) change {
	return func(ctx context.Context, c *models.Change) error {
		_, err := SaveConnection(ctx, c, f.key, spec)
		return err
	}
}

func (f fixture) connection(name string) *models.Connection {
	f.T.Helper()
	connection, err := models.FindConnection(f.T.Context(), f.DB, f.ID, name)
	must(f.T, err)
	return connection
}

func offer(connection *models.Connection, definitions ...string) change {
	var values []jsontext.Value
	for _, text := range definitions {
		values = append(values, jsontext.Value(text))
	}
	return func(ctx context.Context, c *models.Change) error {
		return RecordOffer(ctx, c, connection, VetOffer(values))
	}
}

// connect adds the connection "files", and accepts these tools.
func (f fixture) connect(definitions ...string) *models.Connection {
	f.T.Helper()
	f.Change(f.save(ConnectionSpec{Name: "files", URL: filesURL, AcceptTools: new(true)}))
	f.Change(offer(f.connection("files"), definitions...))
	return f.connection("files")
}

// define is a tool that takes any object, with further members of its definition.
func define(name string, members ...string) string {
	head := fmt.Sprintf(`"name":%q,"inputSchema":{"type":"object"}`, name)
	return "{" + strings.Join(append([]string{head}, members...), ",") + "}"
}

const (
	readHints  = `"annotations":{"readOnlyHint":true}`
	writeHints = `"annotations":{"destructiveHint":false}`
)

// toolOf is an accepted tool of the connection "files", as a state holds it.
func toolOf(definition string, settings models.ToolSettings) *policy.Tool {
	name := parseDefinition(definition).Text("name")
	row := &models.Tool{Name: "files_" + name, UpstreamName: name, State: models.ToolAccepted, Accepted: definition}
	connection := &policy.Connection{Connection: &models.Connection{Name: "files"}}
	return connectionTool(connection, row, map[string]models.ToolSettings{name: settings})
}

// row is the tool's effect, risk, hurdle and surfaces.
func row(tool *policy.Tool) string {
	c := ChoiceOf(tool)
	return fmt.Sprintf("%s %s %s on %s", c.Effect, c.Risk, c.Hurdle, models.SurfaceNames(c.Surfaces))
}

func on(surfaces ...models.Surface) *[]models.Surface {
	return new(append([]models.Surface{}, surfaces...))
}
