package doctor

import (
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/grants"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
)

var now = time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)

type factsOfACheck interface {
	addressFacts | databaseFacts | mailFacts | connectionFacts | documentFacts | sealFacts | policy.State
}

// verdict changes healthy facts, and expects the gravest level and some words of a finding that has it.
type verdict[F factsOfACheck] struct {
	name   string
	change func(*F)
	level  Level
	words  string
}

func (v verdict[F]) check(t *testing.T, facts F, judge func(F) []Finding) {
	t.Helper()
	v.change(&facts)
	requireGravest(t, v.name, judge(facts), v.level, v.words)
}

func requireGravest(t *testing.T, name string, findings []Finding, level Level, words string) {
	t.Helper()
	order, isSaid := []Level{OK, CannotTell, Warning, Fault}, false
	for _, f := range findings {
		isSaid = isSaid || f.Level == level && strings.Contains(f.Text+" "+f.Fix+" "+f.Line, words)
		if slices.Index(order, f.Level) > slices.Index(order, level) {
			t.Errorf("%s: too grave: %+v", name, f)
		}
		if (f.Fix == "") != (f.Level == OK) || strings.Contains(f.Text+f.Fix, "%!") {
			t.Errorf("%s: malformed: %+v", name, f)
		}
	}
	if !isSaid {
		t.Errorf("%s: no %s says %q in %+v", name, level, words, findings)
	}
}

func TestAddress(t *testing.T) {
	at := func(listen, public string) func(*addressFacts) {
		return func(f *addressFacts) { f.Listen, f.PublicURL, f.Public = listen, public, nil }
	}
	answer := func(p presence, seen visit) func(*addressFacts) {
		return func(f *addressFacts) { f.Presence, f.Public = p, &seen }
	}
	refused := visit{Failure: "refused: check the port", IsDown: true}
	for _, v := range []verdict[addressFacts]{
		{"healthy", func(*addressFacts) {}, OK, "leads to this installation"},
		{"loopback", at("127.0.0.1:8080", ""), OK, "this machine only"},
		{"loopback in IPv6", at("[::1]:8080", ""), OK, "this machine only"},
		{"every address", at(":8080", ""), Fault, "--public-url"},
		{"a private address", at("192.0.2.1:8080", ""), Fault, "beyond this machine"},
		{"plain HTTP", at(":8080", "http://behalf.example.com"), Fault, "plain HTTP"},
		{"plain HTTP on localhost", at(":8080", "http://localhost:8080"), OK, "is running"},
		{"no address", at("", ""), CannotTell, "--listen"},
		{"refused while it runs", answer(running, refused), Fault, "Correct --public-url"},
		{"refused while it is stopped", answer(stopped, refused), Warning, "not running"},
		{"a bad certificate while it is stopped", answer(stopped, visit{Failure: "expired: renew it"}), Fault,
			"Renew it"},
		{"a bad gateway while it runs", answer(running, visit{Status: 502}), Fault, "HTTP 502"},
		{"another site while it is stopped", answer(stopped, visit{Status: 200}), Fault, "something else"},
		{"an answer, but no database", answer(unknown, visit{Status: 401}), CannotTell, "takes the database"},
		{"unhealthy", func(f *addressFacts) { f.Said = &testimony{Problem: "its disk is full"} }, Fault,
			"disk is full"},
		{"nine days of certificate", func(f *addressFacts) { f.Public.CertificateEnd = now.AddDate(0, 0, 9) }, Warning,
			"2030-01-24"},
		{"a port in Host", func(f *addressFacts) { f.Public.Said.Host += ":443" }, OK, "trusted"},
		{"a mapped peer", func(f *addressFacts) { f.Public.Said.Peer = "[::ffff:127.0.0.1]:1" }, OK, "trusted"},
		{"a second proxy", func(f *addressFacts) { f.Public.Said.ForwardedFor += ", 192.0.2.7" }, Warning,
			"127.0.0.1/32,192.0.2.7/32"},
	} {
		settings := Settings{
			Listen: "127.0.0.1:8080", PublicURL: "https://behalf.example.com",
			TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		}
		said := &testimony{Host: "behalf.example.com", Peer: "127.0.0.1:1", ForwardedFor: "198.51.100.1"}
		seen := &visit{Status: 200, CertificateEnd: now.AddDate(0, 0, 11), Said: said}
		v.check(t, addressFacts{chosen: choose(&settings, Given{}), Presence: running, Public: seen, Now: now},
			addressFacts.findings)
	}
}

func TestMail(t *testing.T) {
	stopsAt := func(stage notify.MailStage) func(*mailFacts) { return func(f *mailFacts) { f.Check.Stage = stage } }
	for _, v := range []verdict[mailFacts]{
		{"healthy", stopsAt(notify.MailReady), OK, "takes the login"},
		{"no login", func(f *mailFacts) { f.Check.HasLogin = false }, OK, "no login to try"},
		{"unreachable", stopsAt(notify.MailConnect), Fault, "host and port"},
		{"TLS", stopsAt(notify.MailTLS), Fault, "SSL_CERT_FILE"},
		{"login", stopsAt(notify.MailLogin), Fault, "Percent-encode"},
		{"none", func(f *mailFacts) { f.Check = nil }, Warning, "BEHALF_SMTP_URL"},
		{"unknown", func(f *mailFacts) { *f = mailFacts{} }, CannotTell, "--smtp-url"},
	} {
		facts := mailFacts{IsKnown: true, Check: &notify.MailCheck{HasLogin: true, Stage: notify.MailReady}}
		v.check(t, facts, func(f mailFacts) []Finding { return []Finding{f.finding()} })
	}
}

func TestDatabase(t *testing.T) {
	free := func(bytes uint64) func(*databaseFacts) { return func(f *databaseFacts) { f.Free = &bytes } }
	away := func(trip time.Duration) func(*databaseFacts) { return func(f *databaseFacts) { f.RoundTrip = trip } }
	modes := func(folder, key fs.FileMode) func(*databaseFacts) {
		return func(f *databaseFacts) { f.Folder, f.Files = &Mode{"/my data", folder}, []Mode{{"/my data/key", key}} }
	}
	for _, v := range []verdict[databaseFacts]{
		{"room", free(3 << 30), OK, "3 GiB"},
		{"little room", free(500 << 20), Warning, "500 MiB"},
		{"no room", free(1 << 20), Fault, "1 MiB"},
		{"near", away(time.Millisecond), OK, "2.00 ms to a call that reads, and 3.00 ms"},
		{"distant", away(10 * time.Millisecond), Warning, "20.00 ms"},
		{"private", modes(0o700, 0o600), OK, "Only their owner"},
		{"an open folder", modes(0o755, 0o600), Warning, "chmod 700 '/my data'"},
		{"an open key in a closed folder", modes(0o700, 0o644), Warning, "chmod 600"},
		{"an open key in an open folder", modes(0o711, 0o644), Fault, "chmod 600 '/my data/key'"},
		{"older", func(f *databaseFacts) { f.Version-- }, Warning, "did not migrate"},
		{"newer", func(f *databaseFacts) { f.Version++ }, Fault, "newer Behalf"},
	} {
		v.check(t, databaseFacts{Version: 30, Latest: 30}, databaseFacts.findings)
	}
}

func TestConfinement(t *testing.T) {
	local := models.Connection{Name: "files", Command: []string{"server"}}
	loose, off := local, local
	loose.Unconfined = true
	off.Unconfined, off.Disabled = true, true
	for name, row := range map[string]struct {
		landlock   int
		connection models.Connection
		level      Level
		words      string
	}{
		"confined":              {9, local, OK, "version 9 confines local servers. "},
		"an older kernel":       {5, local, OK, "does not cover signals and connecting"},
		"turned off":            {9, loose, Warning, "sandbox: true"},
		"disabled":              {9, off, OK, "version 9"},
		"no Landlock":           {0, local, Warning, "files runs unconfined, because this system has no Landlock"},
		"no Landlock or server": {0, models.Connection{URL: "https://example.com"}, OK, "no Landlock"},
	} {
		c := &policy.Connection{Connection: &row.connection}
		findings := unconfinedFindings(&policy.State{Connections: []*policy.Connection{c}}, row.landlock)
		requireGravest(t, name, append(findings, landlockFinding(row.landlock, isLocalServer(c))), row.level, row.words)
	}
}

func TestConnections(t *testing.T) {
	type change = func(*connectionFacts)
	all := func(changes ...change) change {
		return func(f *connectionFacts) {
			for _, one := range changes {
				one(f)
			}
		}
	}
	outcome := func(o models.ProbeOutcome) change { return func(f *connectionFacts) { f.Probe.Outcome = o } }
	silent, failed := outcome(models.ProbeUnanswered), outcome(models.ProbeFailed)
	local := func(f *connectionFacts) { f.Command = []string{"server"} }
	failing := func(f *connectionFacts) { f.Health = &models.Health{LastError: "not found", CheckedAt: now} }
	inServer := func(f *connectionFacts) { f.IsFromShell = false }
	serverStopped := func(f *connectionFacts) { f.IsServerRunning = false }
	shared := func(f *connectionFacts) { f.Sharing = models.SharingShared }
	for _, v := range []verdict[connectionFacts]{
		{"healthy", all(), OK, "lists 2 tools"},
		{"failed", failed, Fault, "does not work"},
		{"silent for long", silent, Fault, "within 15 seconds"},
		{"silent for a moment", all(silent, func(f *connectionFacts) { f.Waited = time.Second }), CannotTell,
			"1 second"},
		{"a process that may be downloading", all(silent, local), CannotTell, "waits longer"},
		{"a silent process that failed before", all(silent, local, failing), Fault, "not found"},
		{"a process that only the server starts", all(failed, local), CannotTell, "worked when"},
		{"the same with no server", all(failed, local, serverStopped), Fault, "does not work"},
		{"a process that the server cannot start", all(failed, local, inServer), Fault, "does not work"},
		{"a second copy of a shared one", all(failed, local, inServer, shared), CannotTell, "copy of its own"},
		{"a process that only the shell starts", all(local, failing), Fault, "full path"},
		{"a URL that may have recovered", failing, Warning, "proxy variables"},
		{"a process that has recovered", all(local, failing, inServer), OK, "answers"},
		{"one member's account", outcome(models.ProbeAccountRefused), Warning, "connect it again"},
		{"never stored", func(f *connectionFacts) { f.DiscoveredAt = time.Time{} }, Warning, "agents get none"},
		{"denied in a call", func(f *connectionFacts) { f.OfServer.Denied = &models.DeniedPath{Allow: "paths: {}"} },
			Warning, "paths: {}"},
		{"read-only for the server", func(f *connectionFacts) { f.OfServer.Warnings = []string{"Add ReadWritePaths."} },
			Warning, "ReadWritePaths"},
		{"denied for good", func(f *connectionFacts) { f.OfServer.Denied = &models.DeniedPath{} },
			Warning, "Nothing can allow that"},
	} {
		v.check(t, connectionFacts{
			Connection: &policy.Connection{Connection: &models.Connection{Name: "up", DiscoveredAt: now}},
			Probe:      models.Probe{Outcome: models.ProbeAnswered, Tools: 2}, Waited: 15 * time.Second,
			Health: &models.Health{Healthy: true}, IsFromShell: true, IsServerRunning: true, Users: 1, Now: now,
		}, connectionFacts.findings)
	}
}

func TestDocuments(t *testing.T) {
	arrived := grants.Fetch{Host: "up.example", At: now.Add(-time.Hour), Arrived: true}
	missed := grants.Fetch{Host: "down.example", At: now, Missed: true, Problem: "could not be fetched"}
	tried := func(fetches ...grants.Fetch) func(*documentFacts) {
		return func(f *documentFacts) { f.Tried = fetches }
	}
	for _, v := range []verdict[documentFacts]{
		{"no evidence", tried(), CannotTell, "--client-document URL"},
		{"no route", func(f *documentFacts) { f.Server.HasNoRoute, f.Arrived = true, arrived }, Fault, flagNoDocuments},
		{"no route, but a proxy", func(f *documentFacts) { f.Server = Machine{HasNoRoute: true, HasProxy: true} },
			CannotTell, "not known"},
		{"no route, and off", func(f *documentFacts) { f.Server.HasNoRoute, f.IsOff = true, true }, OK, "off"},
		{"the server's success", func(f *documentFacts) { f.Arrived = arrived }, OK, "1 hour ago"},
		{"an old success", func(f *documentFacts) { f.Arrived, f.Now = arrived, now.AddDate(0, 1, 0) }, CannotTell,
			"not known"},
		{"a stranger's failure", func(f *documentFacts) { f.Arrived, f.Missed = arrived, missed }, CannotTell,
			"proves nothing"},
		{"fetched", tried(arrived), OK, "can be fetched"},
		{"missed", tried(missed), Fault, flagNoDocuments},
		{"one of two", tried(missed, arrived), Warning, "Another host answered"},
		{"by another way", func(f *documentFacts) { f.Tried, f.IsTriedOtherwise = []grants.Fetch{missed}, true },
			CannotTell, "HTTPS_PROXY"},
	} {
		v.check(t, documentFacts{IsKnown: true, Now: now}, documentFacts.findings)
	}
}

func TestApprovers(t *testing.T) {
	role := &models.Role{ID: "r", Name: "approver"}
	withPasskeys := func(holders ...string) func(*policy.State) {
		return func(s *policy.State) {
			s.Rules[0].Passkey, s.Signers.HasKey = true, map[string]bool{}
			for _, id := range holders {
				s.Signers.HasKey[id] = true
			}
		}
	}
	for _, v := range []verdict[policy.State]{
		{"one to spare", func(*policy.State) {}, OK, "3 could approve"},
		{"suspended", func(s *policy.State) { s.Members["a"].Suspended = true }, Warning, "never counts"},
		{"an ended role", func(s *policy.State) { s.Members["a"].Roles = nil }, Warning, "role to 1 more member"},
		{"too few", func(s *policy.State) { s.Rules[0].Approvals = 5 }, Fault, "role to 2 more members"},
		{"too few passkeys", withPasskeys("a"), Fault, "1 more member who may approve add a passkey"},
		{"enough passkeys", withPasskeys("a", "b", "c"), OK, "3 could approve"},
		{"the requester, without a passkey", func(s *policy.State) {
			withPasskeys("a")(s)
			s.Rules[0].Role, s.Rules[0].RoleID = nil, ""
		}, Warning, "2 members cannot"},
		{"a rule that denies", func(s *policy.State) { s.Rules[0].Verdict = models.VerdictDeny }, OK, "No rule"},
	} {
		rule := &models.Rule{Name: "two", Verdict: models.VerdictApprove, RoleID: role.ID, Approvals: 2}
		state := policy.State{Members: map[string]*policy.Member{}, Rules: []*policy.Rule{{Rule: rule, Role: role}}}
		for _, id := range []string{"a", "b", "c"} {
			state.Members[id] = &policy.Member{Member: &models.Member{User: &models.User{ID: id},
				Roles: []*models.Role{role}}}
			state.Roster = append(state.Roster, state.Members[id])
		}
		v.check(t, state, func(s policy.State) []Finding { return approverFindings(&s, now) })
	}
}

func TestSeals(t *testing.T) {
	waiting := func(age time.Duration, isRunning, isCatchingUp bool) func(*sealFacts) {
		return func(f *sealFacts) {
			f.Unsealed, f.WaitingSince, f.IsServerRunning, f.IsCatchingUp = 3, now.Add(-age), isRunning, isCatchingUp
		}
	}
	for _, v := range []verdict[sealFacts]{
		{"an idle week", func(*sealFacts) {}, OK, "7 days ago"},
		{"fresh rows", waiting(time.Second, true, false), OK, "about to seal 3 rows"},
		{"stuck", waiting(time.Hour, true, false), Fault, "stuck"},
		{"catching up", waiting(time.Hour, true, true), OK, "about to seal"},
		{"stopped", waiting(time.Hour, false, false), Warning, "not running"},
		{"edited", func(f *sealFacts) { f.Problem = "row x was edited" }, Fault, "audit verify"},
	} {
		v.check(t, sealFacts{Newest: chain.Newest{Seal: 4, SealedAt: now.AddDate(0, 0, -7)}, Now: now},
			sealFacts.findings)
	}
}

func TestGivenFlagsTakeThePlaceOfTheServers(t *testing.T) {
	server := &Settings{Listen: ":1", PublicURL: "https://old.example", NoDocuments: true}
	c := choose(server, Given{PublicURL: "https://new.example", NoDocuments: new(false)})
	if c.Listen != ":1" || c.PublicURL != "https://new.example" || c.NoDocuments || !server.NoDocuments {
		t.Errorf("chose %+v from %+v", c.Settings, server)
	}
	if want := "except for --public-url and --no-client-documents"; !strings.Contains(c.basis(), want) {
		t.Errorf("the basis %q lacks %q", c.basis(), want)
	}
	if c := choose(nil, Given{SMTPURL: "smtp://localhost"}); !c.knows(flagSMTPURL) || c.knows(flagNoDocuments) {
		t.Errorf("without a server, it knows other than what it was given: %+v", c)
	}
}
