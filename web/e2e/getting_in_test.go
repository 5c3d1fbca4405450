package e2e

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// teamFile names three members, who get no password, and a server that editors may use.
func teamFile(t *testing.T) string {
	return `
members:
  - {email: ana@example.com, roles: [editor]}
  - {email: bo@example.com, roles: [viewer]}
  - {email: cy@example.com, roles: [viewer]}
connections:
  - name: up
    environment: staging
    accept_tools: true
    access: {"role:editor": edit}
    command: ` + string(rawjson.Must(upstreamtest.NewStdio(t, upstreamtest.Options{}).Command))
}

// setUp makes the first admin with the link that the server printed.
func setUp(s *server) *browser {
	setupLink := regexp.MustCompile(`/setup\?token=\w+`)
	Eventually(s.t, "the setup link is printed", func() bool { return setupLink.MatchString(s.output.String()) })
	b := newBrowser(s.t, s.url)
	b.open(setupLink.FindString(s.output.String()))
	b.fill("Email", "admin@example.com")
	b.fill("Password", Password)
	b.press("Create the admin")
	return b
}

func TestAMemberGetsFromApplyToAFirstCallAndThroughAForgottenPassword(t *testing.T) {
	t.Parallel()
	mail, i := NewMailServer(t), install(t)
	Contains(t, i.feed(teamFile(t), "apply", "-"), "cannot sign in yet. Invite them at")
	s := i.start("serve", "--smtp-url", mail.URL, "--smtp-from", MailFrom)
	b := setUp(s)

	b.press("Members")
	b.sees("3 members cannot sign in yet")
	b.inspect("members-new")
	mail.Refuse("bo@example.com")
	release := mail.Hold()
	b.press("Invite all 3")
	b.sees("3 invites waiting to be sent")
	b.inspect("invites-waiting")
	release()
	b.waitFor("Sent (2)") // with no reload
	b.waitFor("1 invite could not be sent")
	b.inspect("invites-failed")
	mail.Refuse()
	b.press("Try again")
	b.waitFor("Sent (3)")

	b.press("Members")
	b.toggle("Select all")
	b.toggle("Select admin@example.com")
	b.toggle("Select cy@example.com")
	b.fill("Which role", "approver")
	b.inspect("members-selected")
	b.press("Review and save")
	b.press("Save 2 changes")
	b.press("bo@example.com")
	b.sees("Their invite: Sent")
	b.inspect("member-invited")
	b.press("Sign out")

	b.open(mail.Link("ana", 1))
	b.fill("Password", "her first password")
	b.inspect("join-member")
	b.press("Accept the invite")
	b.press("Connect a client")
	b.fill("Client name", "My editor")
	b.press("Create token")
	agent := s.client(regexp.MustCompile(`eyJ[\w.-]+`).FindString(b.text()))
	Equal(t, "her first call", agent.Call("up_echo", `{}`).Code(), "ok")
	b.press("Sign out")

	b.inspect("login")
	b.press("Forgot your password")
	b.fill("Email", "ana@example.com")
	b.inspect("forgot")
	b.press("Send")
	b.inspect("forgot-asked")
	b.open(mail.Link("ana", 2))
	b.fill("Password", Password)
	b.inspect("reset")
	b.press("Set the password")
	b.sees("Your password is set")
	b.press("Sign out")
	b.open(mail.Link("ana", 2))
	b.sees("This link was used, or has expired")
	b.inspect("reset-dead")

	// The browser must let a pasted address through, although it finds fault with it.
	b.open("/login")
	b.fill("Email", "\u200bana@example.com")
	b.fill("Password", Password)
	b.eval(`window.left = true; document.querySelector("main button").click(); ""`)
	b.awaitNextPage()
	b.press("Audit")
	b.sees("up_echo")
}

func TestWithoutMailTheOperatorPrintsLinks(t *testing.T) {
	t.Parallel()
	i := install(t)
	i.feed(teamFile(t), "apply", "-")
	s := i.start("serve")
	b := setUp(s)
	b.press("Members")
	b.press("Show who")
	b.inspect("members-no-mail")
	command := strings.Fields(b.eval(`document.querySelector(".snippet pre").textContent`))
	b.press("Invite people")
	b.fill("Email addresses", "Doe, Jo <jo@example.com>, 'bo@example.com'")
	b.press("Make invite links")
	b.sees("Made 1 invite", "behalf user password-link bo@example.com")
	b.inspect("invites-no-mail")
	b.press("Sign out")
	b.press("Forgot your password")
	b.inspect("forgot-no-mail")

	Contains(t, i.fail("", "user", "password-link"), "give either addresses or --cannot-sign-in")
	Contains(t, i.fail("", "user", "password-link", "ana@example.com", "nobody@example.com"), "no user has the address")
	Contains(t, i.fail("", "user", "password-link", "ana@example.com", "--for", "8d"), "at most 7d")
	Equal(t, "links made by refused commands", len(i.export("--log", "admin", "action:user.password_link")), 0)
	named := strings.Fields(i.run("user", "password-link", "admin@example.com", "\u200bBo@example.com"))
	Equal(t, "the named", named[0]+" "+named[2], "admin@example.com bo@example.com")

	all := strings.Fields(i.run(command[1:]...))
	Equal(t, "words printed for three members", len(all), 6)
	Equal(t, "the first", all[0], "ana@example.com")
	link, err := url.Parse(all[1])
	Must(t, err)
	Equal(t, "where it leads", "http://"+link.Host, s.url)
	b.open(link.RequestURI())
	b.fill("Password", Password)
	b.press("Set the password")
	b.sees("ana@example.com editor")
	Lacks(t, i.run(command[1:]...), "ana@example.com")
}
