package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func signInFrom(t *testing.T, zone, url, name string) *browser {
	b := newBrowser(t, url)
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	Must(t, err)
	b.signIn(name)
	return b
}

// drag moves the mouse, pressed, between two points of the histogram, given as shares of its width.
func (b *browser) drag(from, to float64) {
	measure := func(property string) float64 {
		value, err := strconv.ParseFloat(b.eval(`String(document.querySelector(".histogram > svg").getBoundingClientRect().`+property+`)`), 64)
		Must(b.t, err)
		return value
	}
	left, width, y := measure("left"), measure("width"), measure("top")+50
	b.eval(`(window.left = true) && ""`)
	b.do(
		chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, left+from*width, y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, left+to*width, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, left+to*width, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.awaitNextPage()
}

func (b *browser) listedRefs() string {
	return b.eval(`[...document.querySelectorAll("a.c-ref")].map(a => a.textContent).sort().join()`)
}

// hourlyCalls has two members make a call that runs and one that fails at ten past each hour, for three days.
// It returns the refs of the editor's that failed from noon to six yesterday.
func hourlyCalls(app *App, zone *time.Location) (yesterday time.Time, wanted []string) {
	app.ConnectHTTP("up", upstreamtest.Options{})
	for _, name := range []string{"editor", "viewer"} {
		app.Client(name).Call("up_echo", `{}`)
		app.Client(name).Call("up_fail", `{}`)
	}
	yesterday = time.Now().In(zone).Add(-24 * time.Hour)
	var rows []models.Action
	for hours := 72; hours > 0; hours-- {
		for _, real := range app.Actions() {
			row := *real
			row.ID, row.Ref = 0, fmt.Sprintf("zzz%07d", 2222222+len(rows))
			row.CreatedAt = time.Now().UTC().Truncate(time.Hour).Add(10*time.Minute - time.Duration(hours)*time.Hour)
			rows = append(rows, row)
			local := row.CreatedAt.In(zone)
			isAfternoon := local.Day() == yesterday.Day() && local.Hour() >= 12 && local.Hour() < 18
			if isAfternoon && row.UserEmail == "editor@example.com" && row.ToolName == "up_fail" {
				wanted = append(wanted, row.Ref)
			}
		}
	}
	_, err := app.DB.NewInsert().Model(&rows).Exec(app.T.Context())
	Must(app.T, err)
	return yesterday, wanted
}

func TestSupportFindsWhatFailedYesterdayAfternoonWithTheControlsAlone(t *testing.T) {
	t.Parallel()
	// It has no changes of the clocks, and its day is far from its end whenever this runs.
	zone, err := time.LoadLocation(map[bool]string{true: "Asia/Tokyo", false: "America/Phoenix"}[time.Now().UTC().Hour() < 12])
	Must(t, err)
	app := New(t)
	yesterday, wanted := hourlyCalls(app, zone)
	Equal(t, "failures that afternoon", len(wanted), 6)
	afternoon := yesterday.Format("2 Jan")

	b := signInFrom(t, zone.String(), app.URL, "support")
	b.press("Audit")
	b.sees("292 calls", "Times in "+zone.String())
	b.toggle("Time range")
	b.inspect("audit-times")
	b.press("Yesterday")
	b.toggle("User")
	b.waitFor("editor@example.com 48 viewer@example.com 48")
	b.inspect("audit-picker")
	b.press("editor@example.com")
	b.toggle("Outcome")
	b.waitFor("Failed 24 Ran 24")
	b.press("Failed")
	b.press("Flat")
	b.sees("24 calls · 30-minute bars")
	b.drag(12.2/24, 17.8/24)
	b.sees("6 calls", afternoon, "12:00 to 18:00", "17:10:00", "12:10:00")
	Equal(t, "the rows", b.listedRefs(), strings.Join(wanted, ","))
	b.inspect("audit-afternoon")
	shared := b.eval("location.pathname + location.search")

	b.toggle("Time range")
	b.fill("From", yesterday.Format("2006-01-02")+"T16:00")
	b.press("Apply")
	Equal(t, "the rows from four", b.listedRefs(), strings.Join(wanted[4:], ","))

	colleague := signInFrom(t, "Africa/Nairobi", app.URL, "admin")
	colleague.eval(`document.cookie = "zone=UTC; path=/"`) // as if they had travelled
	colleague.open(shared)
	Eventually(t, "the page is in their zone", func() bool {
		text, err := chromedp.Run(colleague.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return err == nil && strings.Contains(text, "Times in Africa/Nairobi") // it fails while the page reloads
	})
	Equal(t, "the colleague's rows", colleague.listedRefs(), strings.Join(wanted, ","))
}

func TestTheSearchBoxCompletesAndAdvises(t *testing.T) {
	t.Parallel()
	app := New(t)
	hourlyCalls(app, time.UTC)
	b := signIn(t, app.URL, "support")
	b.open("/audit")
	b.do(chromedp.SendKeys(chromedp.CSS("#query"), "too"))
	b.waitFor("tool:")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.Enter))
	b.waitFor("tool:up_echo 146 tool:up_fail 146")
	b.inspect("audit-completion")
	b.press("tool:up_fail")
	b.sees("146 calls")

	b.fill("Search the trail", "user:edit")
	b.press("Search")
	b.sees("Nothing in this log has exactly the user “edit”.")
	b.inspect("audit-advice")
	b.press("Try user:edit*")
	b.sees("73 calls")
}

func TestASlowCountArrivesAfterTheRows(t *testing.T) {
	t.Parallel()
	app := New(t)
	hourlyCalls(app, time.UTC)
	// A gap in the ids makes the rows that are not indexed yet look many.
	last := *app.LastAction()
	last.ID, last.Ref = 100_000, models.NewRef()
	_, err := app.DB.NewInsert().Model(&last).Exec(t.Context())
	Must(t, err)
	app.Exec("DELETE FROM ai_actions WHERE id BETWEEN 100 AND 199")
	first := app.SignIn("support").Get("/audit").Words()
	Contains(t, first, "Counting these calls", "up_fail")
	Lacks(t, first, "193 calls")

	b := signIn(t, app.URL, "support")
	b.open("/audit")
	b.waitFor("193 calls")
	b.sees("One timeline of")
	Lacks(t, b.text(), "Counting these calls")
}

func TestAMembersPageLeadsWithWhyTheirAgentCannotConnect(t *testing.T) {
	t.Parallel()
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	desk, _ := app.NamedClient("viewer", "Desk editor")
	laptop, _ := app.NamedClient("viewer", "Laptop agent")
	desk.Call("up_write", `{}`)
	app.Ban("viewer")
	ref := laptop.List().Refusal().Text("ref")

	b := signIn(t, app.URL, "admin")
	b.open("/members/" + app.User("viewer").ID)
	b.sees("Laptop agent could not connect.", "Desk editor was refused up_write.", "Fix: Lift the ban")
	b.inspect("member-refusals")
	b.press(ref)
	b.sees("viewer@example.com, through Laptop agent, tried to connect.", "No, refused at gate 2")
	b.inspect("audit-refused-connection")
}
