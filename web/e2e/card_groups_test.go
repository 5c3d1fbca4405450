package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	. "github.com/behalf-gateway/behalf/web/webtest"
)

// shop is a database behind a rule that asks for an approver's passkey, with forty cards open. The 23rd is the odd one.
type shop struct {
	*App
	db     *sql.DB
	client *Client
	refs   []string
}

func newShop(t *testing.T) *shop {
	file := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", "file:"+file+"?_pragma=busy_timeout(5000)")
	Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.ExecContext(t.Context(), `CREATE TABLE customers AS SELECT 'Ana' AS name;
		CREATE TABLE orders AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 40) SELECT id, 0 AS paid FROM n`)
	Must(t, err)
	s := &shop{App: New(t, OnLocalhost), db: db}
	s.Connect("shop", "kind: sql", "dsn: sqlite:"+file)
	s.Apply(`rules: [{name: a person decides, when: 'tool.effect != "read"', then: approve, approvers: {role: approver}, passkey: true}]`)
	s.client = s.Client("editor")
	for id := 1; id <= 40; id++ {
		statement := fmt.Sprint("update orders set paid = paid + 1 where id = ", id)
		if id == 23 {
			statement = "delete from customers"
		}
		s.refs = append(s.refs, s.client.Call("shop_execute", `{"sql":"`+statement+`"}`).Refusal().Text("ref"))
	}
	return s
}

func (s *shop) number(query string) (n int) {
	Must(s.T, s.db.QueryRowContext(s.T.Context(), query).Scan(&n))
	return n
}

func (s *shop) checkCleared(b *browser) {
	s.T.Helper()
	Eventually(s.T, "the orders are paid", func() bool { return s.number("SELECT SUM(paid) FROM orders") == 39 })
	Equal(s.T, "orders paid once", s.number("SELECT COUNT(*) FROM orders WHERE paid = 1"), 39)
	Equal(s.T, "customers", s.number("SELECT COUNT(*) FROM customers"), 1)
	Contains(s.T, s.client.Call("check_approval", `{"ref":"`+s.refs[22]+`"}`).Text(), "rejected this call", "Not the customers")
	report, err := s.Guard.Cards.VerifySignatures(s.T.Context(), s.WorkspaceID)
	Must(s.T, err)
	Equal(s.T, "signatures, and the cards that they name", fmt.Sprint(report.Signatures, report.Approvals), "1 39")
	b.open("/approvals")
	b.sees("Nothing is waiting for you")
}

func TestAnApproverOnAPhoneClearsFortyCardsInSixActions(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	b := newBrowser(t, s.URL)
	b.do(chromedp.EmulateViewport(390, 844))
	b.attachAuthenticator()
	b.signIn("approver")
	b.enrol("Phone")
	b.press("Remove")
	b.checkLayout("removing a passkey")
	b.open("/account")
	b.eval(`(document.querySelector(".nav-toggle").open = true) && ""`)
	b.press("Sign out")
	b.open("/approvals")
	b.press("Sign in with a passkey")
	b.sees("Waiting for you · 40", "1 odd one", "delete from customers")

	// The sixth action is the passkey's own prompt.
	b.press("Change data with SQL")
	b.inspect("card-group")
	b.checkLayout("a group") // which ends at a phone's width
	b.eval(find("a", "Tick the 39 alike") + `.then(e => e.click() ?? "")`)
	b.press("Approve 39 ticked")
	b.sees("Approved 39 cards", "delete from customers")
	b.fill("Reason", "Not the customers")
	b.press("Reject and run nothing")

	s.checkCleared(b)
	b.open("/approvals/" + s.refs[0])
	b.sees("Signed by approver@example.com")
	b.inspect("card-signed")

	cli := commandsFor(t, s.App)
	cli.run("user", "passkeys", "clear", "approver@example.com")
	Eventually(t, "every run is on record", func() bool { return strings.Contains(cli.run("audit", "verify"), "arguments: 39. All match") })
	Contains(t, cli.run("audit", "verify"), "Passkey signatures: 1, for 39 approvals. All hold.")
	s.Exec("UPDATE approval_votes SET email = 'admin@example.com'")
	Contains(t, cli.fail("", "audit", "verify"), "is marked as signed by admin@example.com")
}

// keys types, and then waits for the next page if the last key leads to one.
func (b *browser) keys(text string, leaves bool) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(window.left = %t) ? "" : ""`, leaves))
	b.do(chromedp.KeyEvent(text))
	b.awaitNextPage()
}

func TestKeysMoveAndDecide(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	b := signIn(t, s.URL, "approver")
	b.attachAuthenticator()
	b.enrol("Laptop")
	b.open("/approvals/" + s.refs[0])
	b.keys("j", true)
	b.sees("Card " + s.refs[1])
	b.keys("k", true)
	b.sees("Card " + s.refs[0])

	b.open("/approvals")
	b.eval(`document.querySelector("#decide-group [type=submit]").click() ?? ""`) // as Enter on a tick does without the script
	b.eval(`document.querySelector("[data-alike]").focus() ?? ""`)
	b.keys("\rta", false)
	Equal(t, "Enter on a tick, and the first key of an approval, decide", strings.Contains(strings.Join(s.Events(), " "), "approval."), false)
	b.keys("\r", true)
	b.keys("rNot the customers\r", true)
	s.checkCleared(b)
}

func TestResumeEndsAClientsPause(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.SignIn("approver").Press("/approvals", "Reject all", "pause", "yes")
	Equal(t, "paused", s.client.Call("whoami", `{}`).Code(), "workspace_paused")
	Contains(t, commandsFor(t, s.App).run("resume"), "Resumed agents: test-client of editor@example.com.")
	Equal(t, "resumed", s.client.Call("whoami", `{}`).Code(), "ok")
}
