package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const day = 24 * time.Hour

var must = dbtest.Must

func equal[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	dbtest.Equal(t, what, got, want)
}

type change = func(context.Context, *models.Change) error

// world is a workspace with a clock of its own, which only time.Sleep advances.
type world struct {
	*dbtest.Workspace
	key *secrets.Key
}

func run(t *testing.T, name string, test func(*testing.T, world)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			key, err := secrets.NewKey(strings.Repeat("test key ", 5))
			must(t, err)
			test(t, world{dbtest.New(t), key})
		})
	})
}

func (w world) report(filter Filter) *Report {
	w.T.Helper()
	report, err := Build(w.T.Context(), w.DB, w.ID, dbtest.Operator, filter)
	must(w.T, err)
	return report
}

func (w world) exec(statement string, args ...any) {
	w.T.Helper()
	_, err := w.DB.WriteOne(w.T.Context(), statement, args...)
	must(w.T, err)
}

// connect saves a connection with the tools NAME_read and NAME_write.
func (w world) connect(name string, environment models.Environment, disabled bool) change {
	return func(ctx context.Context, c *models.Change) error {
		connection, err := registry.SaveConnection(ctx, c, w.key, registry.ConnectionSpec{
			Name: name, URL: "https://example.com/mcp", Environment: environment, Disabled: &disabled,
			AcceptTools: new(true),
		})
		if err != nil {
			return err
		}
		return registry.RecordOffer(ctx, c, connection, registry.VetOffer([]jsontext.Value{
			jsontext.Value(`{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`),
			jsontext.Value(`{"name":"write","inputSchema":{"type":"object"}}`),
		}))
	}
}

// listed is a connection with its access list.
type listed struct {
	*models.Connection
	list models.AccessList
}

func onConnection(name string, fn func(context.Context, *models.Change, listed) error) change {
	return func(ctx context.Context, c *models.Change) error {
		connection, err := models.FindConnection(ctx, c, c.Workspace.ID, name)
		if err != nil {
			return err
		}
		lists, err := models.ListAccess(ctx, c, c.Workspace.ID)
		if err != nil {
			return err
		}
		return fn(ctx, c, listed{connection, lists[connection.ID]})
	}
}

func onMember(name string, fn func(context.Context, *models.Change, *models.Member) error) change {
	return func(ctx context.Context, c *models.Change) error {
		member, err := models.FindMember(ctx, c, c.Workspace.ID, dbtest.Email(name))
		if err != nil {
			return err
		}
		return fn(ctx, c, member)
	}
}

func onRole(name string, fn func(context.Context, *models.Change, *models.Role) error) change {
	return func(ctx context.Context, c *models.Change) error {
		roles, err := models.ListRoles(ctx, c, c.Workspace.ID)
		if role := models.RoleNamed(roles, name); role != nil {
			return fn(ctx, c, role)
		}
		return errors.Join(err, models.NotFound("no such role"))
	}
}

// give sets one line of a list, or with no level takes it off.
func give(connection, subject string, level models.Level, until time.Time) change {
	return onConnection(connection, func(ctx context.Context, c *models.Change, to listed) error {
		lines := to.list.Lines()
		lines[subject] = models.AccessLine{Level: level, Until: until}
		if level == models.LevelNone {
			delete(lines, subject)
		}
		return c.SetAccess(ctx, to.Connection, lines)
	})
}

func giveRequested(connection, name string, level models.Level, until time.Time, ref string) change {
	return onConnection(connection, func(ctx context.Context, c *models.Change, to listed) error {
		entry, err := c.ResolveAccess(ctx, dbtest.Email(name), level)
		if err != nil {
			return err
		}
		entry.EndsAt, entry.RequestRef = until, ref
		return c.GiveRequested(ctx, to.Connection, entry, []string{"approver@example.com", "support@example.com"})
	})
}

func setRoles(name string, terms ...models.RoleTerm) change {
	return func(ctx context.Context, c *models.Change) error {
		batch, err := c.OpenMembers(ctx, []string{dbtest.Email(name)})
		if err != nil {
			return err
		}
		user, err := batch.User(dbtest.Email(name))
		if err != nil {
			return err
		}
		if err := batch.SetRoles(ctx, user, terms); err != nil {
			return err
		}
		return batch.Store(ctx)
	}
}

func ban(name string, terms models.BanTerms) change {
	return onMember(name, func(ctx context.Context, c *models.Change, m *models.Member) error {
		return c.Ban(ctx, m, terms)
	})
}

func remove(name string) change {
	return onMember(name, func(ctx context.Context, c *models.Change, m *models.Member) error {
		return c.RemoveMember(ctx, m)
	})
}

// toggleSuspension writes what sign-on does, which needs a provider to ask.
func toggleSuspension(name string) change {
	return onMember(name, func(ctx context.Context, c *models.Change, m *models.Member) error {
		standing, action := "gone", "user.sign_on_ended"
		if m.Suspended {
			standing, action = "employed", "user.sign_on_resumed"
		}
		_, err := c.ExecContext(ctx, `INSERT INTO sso_provider (id, issuer, client_id, label, sealed_secret)
			VALUES (1, 'issuer', '', '', '') ON CONFLICT DO NOTHING;
			INSERT INTO sso_identities (issuer, subject, user_id, sealed_refresh, standing, standing_until)
			VALUES ('issuer', ?0, ?0, '', ?1, ?2) ON CONFLICT (issuer, subject) DO UPDATE SET standing = ?1`,
			m.User.ID, standing, c.Now)
		return errors.Join(err, c.Record(ctx, action, m.User.Email, nil, nil))
	})
}

// call adds rows for calls that ran at this moment.
func (w world) call(user *models.User, connection string, times int) {
	rows := make([]models.Action, times)
	for i := range rows {
		rows[i] = models.Action{
			Ref: models.NewRef(), WorkspaceID: w.ID, CreatedAt: models.Now(), UserID: user.ID, UserEmail: user.Email,
			ToolName: connection + "_read", Connection: connection, Status: models.StatusAutoRun,
		}
	}
	_, err := w.DB.NewInsert().Model(&rows).Exec(w.T.Context())
	must(w.T, err)
}

// tick is the unit of every time in a seeded world, so that ends and changes often coincide.
const tick = 10 * time.Minute

var (
	people      = []string{"ana", "ben", "cy"}
	systems     = []string{"crm", "files"}
	customRoles = []string{"ops", "sales"}
	allRoles    = slices.Concat(customRoles, []string{"editor", "viewer"})
)

// dice makes random changes. Without hasEnds, it makes only those that a release without a history could.
type dice struct {
	*rand.Rand
	world
	hasEnds bool
}

func pick[T any](d dice, options []T) T { return options[d.IntN(len(options))] }

func (d dice) soon() time.Time { return models.Now().Add(time.Duration(1+d.IntN(12)) * tick) }

func (d dice) end() time.Time {
	if d.hasEnds && d.IntN(2) == 0 {
		return d.soon()
	}
	return time.Time{}
}

func (d dice) change() change {
	person, system, level := pick(d, people), pick(d, systems), pick(d, models.Levels)
	subject := pick(d, []string{dbtest.Email(person), models.RolePrefix + pick(d, allRoles)})
	switch roll := d.IntN(32); {
	case roll < 7:
		return give(system, subject, level, d.end())
	case roll < 9:
		return give(system, subject, models.LevelNone, time.Time{})
	case roll < 15:
		terms := []models.RoleTerm{{Role: pick(d, allRoles), Until: d.end()}, {Role: pick(d, allRoles), Until: d.end()}}
		return setRoles(person, terms[:1+d.IntN(2)]...)
	case roll < 18:
		return d.connect(system, pick(d, models.Environments), d.IntN(5) == 0)
	case roll < 20:
		end := pick(d, []time.Time{{}, d.soon(), d.soon()})
		return ban(person, models.BanTerms{ExpiresAt: end, WholeServer: d.IntN(2) == 0})
	case roll < 23:
		wholeServer := d.IntN(2) == 0
		return onMember(person, func(ctx context.Context, c *models.Change, m *models.Member) error {
			return c.Unban(ctx, m.User, wholeServer)
		})
	case roll < 24:
		return remove(person)
	case roll < 25:
		return toggleSuspension(people[0])
	case roll < 29:
		return d.changeRole()
	case roll < 30 && d.IntN(2) == 0:
		return onConnection(system, func(ctx context.Context, c *models.Change, gone listed) error {
			return registry.DeleteConnection(ctx, c, gone.Connection)
		})
	case !d.hasEnds:
		return give(system, subject, level, time.Time{})
	case d.IntN(3) > 0:
		return giveRequested(system, person, level, d.soon(), fmt.Sprint("ref", d.Uint32()))
	}
	return onConnection(system, func(ctx context.Context, c *models.Change, from listed) error {
		if requested := from.list.Requested(); len(requested) > 0 {
			return c.TakeRequested(ctx, from.Connection, requested[0])
		}
		return nil
	})
}

func (d dice) changeRole() change {
	name, other := pick(d, customRoles), pick(d, customRoles)
	return pick(d, []change{
		func(ctx context.Context, c *models.Change) error { return c.SaveRole(ctx, &models.Role{Name: name}) },
		onRole(name, func(ctx context.Context, c *models.Change, role *models.Role) error {
			role.Name = other
			return c.SaveRole(ctx, role)
		}),
		onRole(name, func(ctx context.Context, c *models.Change, role *models.Role) error {
			return c.DeleteRole(ctx, role.ID)
		}),
	})
}

// step commits one or two changes together. Many are refused, as when their member has left.
func (d dice) step() {
	changes := []change{d.change(), d.change()}[:1+d.IntN(4)/3]
	err := d.Try(dbtest.Operator, func(ctx context.Context, c *models.Change) error {
		for _, fn := range changes {
			if err := fn(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})
	if _, isRefusal := errors.AsType[*models.Error](err); !isRefusal {
		must(d.T, err)
	}
}
