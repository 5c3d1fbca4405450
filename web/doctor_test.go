package web_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/doctor"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/web"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// examined is a report with a line for each finding, which starts with its level.
type examined struct {
	doctor.Report
	t     testing.TB
	lines []string
}

// examine runs the checks as the command does.
func examine(t testing.TB, storage web.Storage, options ...func(*doctor.Examination)) examined {
	t.Helper()
	e := doctor.Examination{Patience: time.Minute, ToDocuments: noInternet{}}
	for _, option := range options {
		option(&e)
	}
	report, err := storage.Examine(t.Context(), e)
	Must(t, err)
	result := examined{Report: report, t: t}
	for _, check := range report.Checks {
		Equal(t, check.Name+" has findings", len(check.Findings) > 0, true)
		for _, f := range check.Findings {
			Equal(t, "a fix for: "+f.Text, f.Fix != "", f.Level != doctor.OK)
			result.lines = append(result.lines, fmt.Sprintf("%s: %s %s %s %s", f.Level, f.Text, f.Fix, f.Line, f.Page))
		}
	}
	return result
}

func given(flags doctor.Given) func(*doctor.Examination) {
	return func(e *doctor.Examination) { e.Given = flags }
}

func (e examined) String() string { return strings.Join(e.lines, "\n") }

// says requires one finding of the level that has all the parts.
func (e examined) says(level doctor.Level, parts ...string) examined {
	e.t.Helper()
	if !slices.ContainsFunc(e.lines, func(line string) bool {
		lacks := func(part string) bool { return !strings.Contains(line, part) }
		return strings.HasPrefix(line, string(level)+":") && !slices.ContainsFunc(parts, lacks)
	}) {
		e.t.Errorf("no %s says %q in:\n%s", level, parts, e)
	}
	return e
}

func (e examined) lacks(parts ...string) examined {
	e.t.Helper()
	Lacks(e.t, e.String(), parts...)
	return e
}

// stopLongAgo spares the doctor its wait for one more heartbeat.
func stopLongAgo(t *testing.T, app *App) {
	app.Stop()
	opened, err := openApp(t, app.Storage())
	Must(t, err)
	_, err = opened.DB.WriteOne(t.Context(), "UPDATE replicas SET seen_at = ?", models.Now().Add(-time.Hour))
	Must(t, err)
}

// closedPort is an address of ours at which nothing listens.
func closedPort(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, listener.Close())
	return listener.Addr().String()
}

// everything is each row of each table, and each name in the data folder.
func everything(t *testing.T, storage web.Storage) string {
	var lines []string
	tables := readTables(t, storage, nil)
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		lines = append(lines, name, strings.Join(slices.Sorted(slices.Values(tables[name].rows)), "\n"))
	}
	if storage.Dir != "" {
		names, err := fs.Glob(os.DirFS(storage.Dir), "*")
		Must(t, err)
		lines = append(lines, names...)
	}
	return strings.Join(lines, "\n")
}

func TestTheDoctorChangesNothing(t *testing.T) {
	t.Parallel()
	mail, p := NewMailServer(t), newProvider(t, providerScript{})
	app := New(t, mail.Use, func(c *web.Config) { c.Documents = anyDocument{} })
	changed := app.ConnectHTTP("changed", upstreamtest.Options{})
	broken := app.ConnectHTTP("broken", upstreamtest.Options{})
	app.ConnectStdio("local", upstreamtest.Options{})
	app.Connect("signed", "url: "+p.protect(upstreamtest.NewHTTP(t, upstreamtest.Options{}).URL)+"/mcp", sharedOAuth)
	p.signIn(app.SignIn("admin"), "signed")
	newOAuthClient(app).connectByDocument("https://client.example/id")
	hook := app.AddWebhook("chat")
	app.AwaitNotices()
	stopLongAgo(t, app)
	// Each of these would have the server write: new tools, a failure to announce, a token to renew.
	changed.SetTools([]string{`{"name":"novel","inputSchema":{"type":"object"}}`})
	broken.Down()
	p.end("access-")

	before, mails, posts := everything(t, app.Storage()), len(mail.Mails()), len(hook.Posts())
	examine(t, app.Storage(), func(e *doctor.Examination) { e.ToDocuments = anyDocument{} }).
		says(doctor.Warning, "The server is not running. It was last seen 1 hour ago").
		says(doctor.OK, "changed answers, and lists 1 tool").says(doctor.OK, "local answers").
		says(doctor.Fault, "broken does not work").says(doctor.CannotTell, "The token for signed needs renewing").
		says(doctor.OK, "takes the login").says(doctor.OK, "client.example can be fetched").
		lacks(p.tokens()...)
	Equal(t, "the installation", everything(t, app.Storage()), before)
	Equal(t, "what was sent", fmt.Sprint(len(mail.Mails()), len(hook.Posts())), fmt.Sprint(mails, posts))
	Equal(t, "refreshes", len(p.asked("refresh_token")), 0)
	Equal(t, "calls", len(changed.Calls()), 0)
}

func TestTheDoctorMigratesAndCreatesNothing(t *testing.T) {
	t.Parallel()
	dir, empty := filepath.Join(releasesDir, "v0.1.0"), NewStorage(t)
	if empty.DatabaseURL != "" {
		dir = filepath.Join(dir, postgresFolder)
	} else {
		empty.Dir = filepath.Join(empty.Dir, "absent")
	}
	old := restore(t, dir, readNotes(t, dir))
	before := everything(t, old)
	examine(t, old).says(doctor.Warning, "has schema 12, older than").says(doctor.OK, "The key in", "opens it").
		says(doctor.CannotTell, "This takes a database")
	Equal(t, "the old database", everything(t, old), before)

	examine(t, empty).says(doctor.Fault, "There is no installation")
	if empty.DatabaseURL != "" {
		Equal(t, "the empty database", everything(t, empty), "")
		return
	}
	_, err := os.Stat(empty.Dir)
	Equal(t, "the folder is still absent", os.IsNotExist(err), true)
}

func TestTheDoctorChecksTheDatabaseAndItsKey(t *testing.T) {
	t.Parallel()
	app := New(t)
	storage := app.Storage()
	examine(t, storage).says(doctor.OK, "as this binary does").says(doctor.OK, "opens it")
	wrong := storage
	wrong.SecretKey = strings.Repeat("wrong key ", 5)
	examine(t, wrong).says(doctor.Fault, "BEHALF_SECRET_KEY is not this database's").lacks("wrong key")

	if storage.DatabaseURL != "" {
		Contains(t, examine(t, storage).String(), "A round trip from the server takes")
		wrong.DatabaseURL = "postgres://behalf:hush-hush@" + closedPort(t) + "/behalf"
		examine(t, wrong).says(doctor.Fault, "PostgreSQL cannot be read", "--database-url").lacks("hush-hush")
		examine(t, web.Storage{DatabaseURL: storage.DatabaseURL}).says(doctor.Fault, "needs BEHALF_SECRET_KEY")
	} else {
		key := storage.KeySource()
		Must(t, os.Chmod(storage.Dir, 0o700))
		Contains(t, examine(t, storage).says(doctor.OK, "Only their owner").String(), "Its disk has")
		Must(t, os.Chmod(storage.Dir, 0o755))
		Must(t, os.Chmod(key, 0o644))
		examine(t, storage).says(doctor.Fault, "chmod 600 "+key).says(doctor.Warning, "chmod 700 "+storage.Dir)
		next := filepath.Join(storage.Dir, web.NextKeyFile)
		Must(t, os.Rename(key, next))
		examine(t, storage).says(doctor.Warning, "A rotation of the key was cut off")
		Must(t, os.Remove(next))
		examine(t, storage).says(doctor.Fault, "There is no secret key", key)
	}
	app.Exec("INSERT INTO schema_versions (version) VALUES (999)")
	examine(t, storage).says(doctor.Fault, "has schema 999", "Run the newer Behalf")
}

func TestTheDoctorTriesTheServersMailSettings(t *testing.T) {
	t.Parallel()
	app, mail := New(t), NewMailServer(t)
	examine(t, app.Storage()).says(doctor.Warning, "Mail is not set up", "BEHALF_SMTP_URL=")
	app = app.Restart(mail.Use)
	report := examine(t, app.Storage()).says(doctor.OK, "takes the login").says(doctor.OK, "No delivery is failing")
	Equal(t, "its basis", report.Basis, "Checked with the settings that the server last started with.")
	Lacks(t, app.Dump(), "mail%20password", "mail password")

	untrusted := upstreamtest.NewAuthority(t).Serve(http.NotFoundHandler(), time.Now().Add(time.Hour))
	for smtpURL, cause := range map[string]string{
		strings.Replace(mail.URL, "mail%20", "hush", 1):  "refused the user and password",
		strings.Replace(mail.URL, "smtp:", "smtps:", 1):  "does not speak TLS",
		"smtp://" + closedPort(t):                        "could not be reached",
		"smtps://" + untrusted.Listener.Addr().String():  "certificate is not trusted",
		strings.Replace(mail.URL, "smtp:", "mailto:", 1): "--smtp-url must be of the form",
	} {
		report := examine(t, app.Storage(), given(doctor.Given{SMTPURL: smtpURL}))
		Contains(t, report.says(doctor.Fault, cause).lacks("hush", "mail%20").Basis, "except for --smtp-url")
	}
	Equal(t, "mails", len(mail.Mails()), 0)

	mail.Refuse("editor@example.com")
	notice := notify.Notice{Event: notify.EventTest, Subject: "Hello", Path: "/", To: []string{"editor@example.com"}}
	app.Notify(notice)
	Eventually(t, "the delivery fails", func() bool { return app.Outbox("last_error <> ''") == 1 })
	examine(t, app.Storage()).says(doctor.Warning, "1 notice by mail could not be delivered", "/settings/notifications")
	mail.Refuse()
	app.Notify(notice)
	Eventually(t, "the next one arrives", func() bool { return app.Outbox("state = 'sent'") > 0 })
	examine(t, app.Storage()).says(doctor.OK, "No delivery is failing")

	stopLongAgo(t, app)
	rotated, err := rotate(t, app.Storage())
	Must(t, err)
	examine(t, rotated).says(doctor.OK, "takes the login")
}

func TestTheDoctorCountsApproversAsCardsDo(t *testing.T) {
	t.Parallel()
	app := New(t)
	const rule = "rules: [{name: two, when: 'true', then: approve, approvers: {role: approver, count: 2}, passkey: %t}]"
	app.Apply(fmt.Sprintf(rule, false))
	examine(t, app.Storage()).says(doctor.Fault, "“two”", "1 could approve", "Give the approver role to 1 more member")
	app.AddMember("ana", "approver")
	examine(t, app.Storage()).says(doctor.Warning, "“two”", "A requester never counts")
	app.AddMember("bo", "approver")
	examine(t, app.Storage()).says(doctor.OK, "“two”", "3 could approve").lacks("passkey")
	app.Ban("bo")
	examine(t, app.Storage()).says(doctor.Warning, "“two”", "2 could approve")

	app.Apply(fmt.Sprintf(rule, true))
	examine(t, app.Storage()).says(doctor.Fault, "“two”", "0 could approve", "add a passkey").
		says(doctor.Fault, "passkeys need a host name", "--public-url http://localhost:")
	app = app.Restart(OnLocalhost)
	app.SignIn("ana").Enrol("Phone")
	app.SignIn("approver").Enrol("Phone")
	examine(t, app.Storage()).says(doctor.Warning, "“two”", "2 could approve").says(doctor.OK, "passkeys work")

	app.ConnectHTTP("up", upstreamtest.Options{})
	examine(t, app.Storage()).says(doctor.Warning, "Requests for access to up can only expire", "requests: off")
	app.Apply("connections: [{name: up, requests: {approvers: {role: approver, count: 1}}}]")
	examine(t, app.Storage()).says(doctor.Fault, "A request for view on up", "the approver role and view")
	app.Apply("connections: [{name: up, access: {'role:approver': edit}}]")
	examine(t, app.Storage()).says(doctor.OK, "Requests for access to up have enough approvers")
}

func TestTheDoctorTellsAStuckSealerFromAStoppedServer(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.Client("editor").Call("whoami", `{}`)
	Must(t, app.Chain.Seal(t.Context()))
	app.AddMember("ana", "viewer")
	Must(t, app.Chain.Seal(t.Context()))
	examine(t, app.Storage()).says(doctor.OK, "The newest seal", "matches its rows").says(doctor.OK, "No row waits")
	app.Exec("UPDATE admin_events SET target = 'x' WHERE id = (SELECT MAX(id) FROM admin_events)")
	examine(t, app.Storage()).says(doctor.Fault, "of the admin log was edited", "behalf audit verify --workspace demo")
	app.AddMember("bo", "viewer")
	Must(t, app.Chain.Seal(t.Context()))
	app.Exec("UPDATE seals SET first_id = 0 WHERE seq = (SELECT MAX(seq) FROM seals)")
	examine(t, app.Storage()).says(doctor.Fault, "was altered")

	app = New(t)
	Must(t, app.Chain.Seal(t.Context()))
	app.FailWrites("INSERT", "seals")
	app.Client("editor").Call("whoami", `{}`)
	_, err := app.DB.WriteOne(t.Context(), "UPDATE ai_actions SET created_at = ?", models.Now().Add(-time.Hour))
	Must(t, err)
	examine(t, app.Storage()).says(doctor.Fault, "The sealer is stuck", "1 hour ago")
	stopLongAgo(t, app)
	examine(t, app.Storage()).says(doctor.Warning, "not running", "without a seal").lacks("stuck")
}

func TestTheDoctorCoversEveryWorkspaceUnlessOneIsNamed(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("ours", upstreamtest.Options{})
	app.Another("other").ConnectHTTP("theirs", upstreamtest.Options{}).Down()
	report := examine(t, app.Storage()).says(doctor.OK, "ours answers").
		says(doctor.Fault, "/connections/theirs?in=other")
	Equal(t, "it names workspaces", report.IsOfSeveral, true)
	examine(t, app.Storage(), func(e *doctor.Examination) { e.Workspace = "demo" }).says(doctor.OK, "ours").
		lacks("theirs")
	_, err := app.Storage().Examine(t.Context(), doctor.Examination{Workspace: "absent", Patience: time.Minute})
	Equal(t, "an unknown one is refused", models.HasCode(err, models.CodeNotFound), true)
}

func TestOnlyTheOperatorGetsTheDoctorsPage(t *testing.T) {
	t.Parallel()
	app := New(t)
	up := app.ConnectHTTP("up", upstreamtest.Options{})
	app.AddMember("deputy", "admin")
	deputy, operator, requests := app.SignIn("deputy"), app.SignIn("admin"), up.Requests()
	Equal(t, "an admin who is not the operator", deputy.Get("/settings/doctor").Status, http.StatusForbidden)
	Lacks(t, deputy.Get("/settings").Body, "/settings/doctor")
	Equal(t, "requests for them", up.Requests(), requests)

	Contains(t, operator.Get("/settings").Body, `href="/settings/doctor"`)
	before := app.Domain()
	up.SetTools([]string{`{"name":"novel","inputSchema":{"type":"object"}}`})
	Contains(t, operator.Get("/settings/doctor").Words(),
		"up answers, and lists 1 tool", "Mail is not set up", "The server is running")
	Equal(t, "the data", app.Domain(), before)
}
