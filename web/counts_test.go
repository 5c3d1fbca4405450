package web_test

import (
	"fmt"
	"html"
	"maps"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/views"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

func TestEveryNumberIsAPlainCountOverTheExport(t *testing.T) {
	t.Parallel()
	for seed, trail := range []struct {
		name, zone string
		around     time.Time
	}{
		{"an hour is skipped", "America/Los_Angeles", time.Date(2025, 3, 9, 10, 0, 0, 0, time.UTC)},
		{"an hour is repeated", "America/Los_Angeles", time.Date(2025, 11, 2, 9, 0, 0, 0, time.UTC)},
		{"half an hour is repeated", "Australia/Lord_Howe", time.Date(2025, 4, 5, 15, 0, 0, 0, time.UTC)},
		{"midnight is skipped", "America/Santiago", time.Date(2025, 9, 7, 4, 0, 0, 0, time.UTC)},
		{"a day ago", "Asia/Kathmandu", time.Now().Add(-day).UTC()},
	} {
		t.Run(trail.name, func(t *testing.T) {
			t.Parallel()
			app, random := New(t), rand.New(rand.NewPCG(uint64(seed), 16))
			generateTrail(app, random, trail.around, 600)
			c := counter{T: t, random: random, admin: app.SignIn("admin")}
			c.all = plainCalls(recordsIn(t, c.admin.Press("/audit", "As JSON Lines").Body))
			Equal(t, "calls in the export", len(c.all), 608)
			c.checkOverview()
			for range 12 {
				c.useZone(oneOf(random, trail.zone, trail.zone, trail.zone, "UTC", "Europe/London"))
				c.checkPage(c.ask(trail.around))
			}
			c.checkSearchAudit(app.Client("admin"))
		})
	}
}

// counter compares pages with the calls of a whole export.
type counter struct {
	*testing.T
	random *rand.Rand
	admin  *Visitor
	all    []*plainCall
	zone   *time.Location
}

func (c *counter) useZone(name string) {
	var err error
	c.zone, err = time.LoadLocation(name)
	Must(c, err)
	c.admin.SetCookie("zone", name)
}

// ask fills in the page's forms with a random question, and returns the address that they lead to.
func (c *counter) ask(around time.Time) string {
	var terms []string
	for range c.random.IntN(3) {
		terms = append(terms, oneOf(c.random, slices.Sorted(maps.Keys(plainTerms))...))
	}
	address := c.admin.Press("/audit", "Search", "q", strings.Join(terms, " ")).Header.Get("Location")
	if c.random.IntN(4) == 0 {
		return address
	}
	reach := oneOf(c.random, 20, 100, 600, 3000, 20_000)
	clock := func(minutes int) string { // it may be one that the zone skips
		wall, _ := time.Parse(views.LocalTimeLayout, around.In(c.zone).Format(views.LocalTimeLayout))
		return wall.Add(time.Duration(minutes) * time.Minute).Format(views.LocalTimeLayout)
	}
	from, to := clock(-c.random.IntN(reach)), clock(1+c.random.IntN(reach))
	address = c.admin.Press(address, "Apply", "from", from, "to", to).Header.Get("Location")
	query := c.queryOf(address)
	Equal(c, "from "+from, timeIn(c, query.Get("since")).UTC(), c.firstMinuteAt(from))
	Equal(c, "to "+to, timeIn(c, query.Get("until")).UTC(), c.firstMinuteAt(to))
	return address
}

// firstMinuteAt watches the zone's clock until it has reached a reading.
func (c *counter) firstMinuteAt(reading string) time.Time {
	at, err := time.Parse(views.LocalTimeLayout, reading)
	Must(c, err)
	for at = at.Add(-15 * time.Hour); at.In(c.zone).Format(views.LocalTimeLayout) < reading; {
		at = at.Add(time.Minute)
	}
	return at
}

func (c *counter) queryOf(address string) audit.Query {
	parsed, err := url.Parse(html.UnescapeString(address))
	Must(c, err)
	query, err := audit.ParseQuery(parsed.Query().Get("q"))
	Must(c, err)
	return query
}

func (c *counter) callsAt(address string) []*plainCall {
	return where(c.all, plainMeaning(c, c.queryOf(address)))
}

func numberIn(text string) int {
	n, _ := strconv.Atoi(strings.ReplaceAll(text, ",", "")) // none is 0
	return n
}

func withOutcome(calls []*plainCall, outcome string) int {
	return len(where(calls, func(c *plainCall) bool { return c.outcome == outcome }))
}

var (
	headline    = regexp.MustCompile(`<figcaption><b>([\d,]+) calls? .*?up to ([\d,]+)`)
	legendEntry = regexp.MustCompile(`</svg> ?(\w+) <b class="num">([\d,]+)</b>`)
	outcomeSum  = regexp.MustCompile(`([\d,]+) (ran|failed|parked|refused|running|call)`)
	barSlot     = regexp.MustCompile(`<g class="slot" data-ends="[^"]+" data-since="since:([^"]+)" data-starts="[^"]+" data-until="until:([^"]+)">.*?(?:<a href="([^"]+)"><title>([^<]*)</title>.*?)?</g>`)
	groupTally  = regexp.MustCompile(`<details id="group-(\w+)".*?(?:· ([\d,]+) (?:session|chat).*?)?<span class="tally">(.*?)</summary>`)
	groupLink   = regexp.MustCompile(`href="([^"]+)">(?:Only this client|One timeline of|The \w+.s )`)
	countedLink = regexp.MustCompile(`href="(/audit\?[^"]+)"[^>]*>(?:<span>[^<]*</span> ?<span class="num muted">|<b class="num">|[^<]*</a> ?<meter[^>]*></meter> ?<b class="num">)([\d,]+)<`)
)

func (c *counter) headlineOf(address string) int {
	return numberIn(append(headline.FindStringSubmatch(c.admin.Get(html.UnescapeString(address)).Body), "", "")[1])
}

func (c *counter) checkPage(address string) {
	c.Log(c.zone, " ", address)
	calls := c.callsAt(address)
	page := c.admin.Get(address + map[bool]string{true: "&", false: "?"}[strings.Contains(address, "?")] + "view=grouped")
	rows := 0
	for _, call := range calls {
		rows += call.rows
	}
	Equal(c, "exported rows", strings.Count(c.admin.Form(page, "As JSON Lines").Submit().Body, "\n"), rows)
	Contains(c, strings.ReplaceAll(page.Words(), ",", ""), models.Plural(len(calls), "call")+" in "+models.Plural(rows, "row"))
	c.checkPicker(address, oneOf(c.random, "user", "client", "tool", "connection", "outcome", "gate"))
	if len(calls) == 0 {
		Contains(c, page.Body, "Nothing matches this search")
		return
	}
	top := headline.FindStringSubmatch(page.Body)
	Equal(c, "the headline", numberIn(top[1]), len(calls))
	inLegend := 0
	for _, entry := range legendEntry.FindAllStringSubmatch(page.Body, -1) {
		Equal(c, entry[1], numberIn(entry[2]), withOutcome(calls, strings.ToLower(entry[1])))
		inLegend += numberIn(entry[2])
	}
	Equal(c, "calls in the legend", inLegend, len(calls))
	Equal(c, "the tallest bar", numberIn(top[2]), c.checkBars(page.Body, calls))
	c.checkGroups(page.Body, calls)
}

// checkTally compares words such as "2 failed" and "9 calls" with some calls.
func (c *counter) checkTally(what, words string, calls []*plainCall, outcomes ...string) {
	shown := map[string]int{}
	for _, sum := range outcomeSum.FindAllStringSubmatch(words, -1) {
		shown[sum[2]] = numberIn(sum[1])
	}
	Equal(c, what, shown["call"], len(calls))
	for _, outcome := range append(outcomes, "failed", "parked", "refused", "running") {
		Equal(c, what+" "+outcome, shown[outcome], withOutcome(calls, outcome))
	}
}

func (c *counter) checkBars(page string, calls []*plainCall) (tallest int) {
	var links []string
	var end time.Time
	inBars, bars := 0, barSlot.FindAllStringSubmatch(page, -1)
	for i, bar := range bars {
		since, until := timeIn(c, bar[1]), timeIn(c, bar[2])
		if i > 0 {
			Equal(c, bar[1]+" follows the bar before", since.Equal(end), true)
			startsDay := since.In(c.zone).Day() != since.Add(-time.Second).In(c.zone).Day()
			Equal(c, bar[1]+" is a local midnight", startsDay || !regexp.MustCompile(`1-(day|week|month) bars`).MatchString(page), true)
		}
		within := where(calls, func(call *plainCall) bool { return !call.CreatedAt.Before(since) && call.CreatedAt.Before(until) })
		c.checkTally("the bar at "+bar[1], bar[4], within, "ran")
		if len(within) > 0 {
			Equal(c, "the link of the bar at "+bar[1], len(c.callsAt(bar[3])), len(within))
			links = append(links, bar[3])
		}
		end, inBars, tallest = until, inBars+len(within), max(tallest, len(within))
	}
	Equal(c, "calls in the bars", inBars, len(calls))
	c.follow(links)
	return tallest
}

// follow opens one of some links, whose page must have the number that stood beside it.
func (c *counter) follow(links []string) {
	link := oneOf(c.random, links...)
	Equal(c, "the page at "+link, c.headlineOf(link), len(c.callsAt(link)))
}

func (c *counter) checkGroups(page string, calls []*plainCall) {
	linkOf := map[string]string{}
	for _, link := range groupLink.FindAllStringSubmatch(page, -1) {
		linkOf[models.Digest(c.queryOf(link[1]).String())[:12]] = link[1]
	}
	groups := groupTally.FindAllStringSubmatch(page, -1)
	Equal(c, "groups that were read", len(groups), strings.Count(page, `class="group `))
	for _, group := range groups {
		within := c.callsAt(linkOf[group[1]])
		c.checkTally("the group "+linkOf[group[1]], group[3], within)
		if group[2] != "" {
			Equal(c, "sessions of "+linkOf[group[1]], numberIn(group[2]), distinct(within, "session"))
		}
	}
	Equal(c, "clients", strings.Count(page, `class="group client"`), distinct(calls, "client"))
	c.follow(slices.Sorted(maps.Values(linkOf)))
}

func distinct(calls []*plainCall, key string) int {
	values := map[string]bool{}
	for _, call := range calls {
		values[plainValues[key](call)] = true
	}
	return len(values)
}

// checkLinks compares each number that is a link to the trail, and returns the links.
func (c *counter) checkLinks(page string) (links []string) {
	for _, link := range countedLink.FindAllStringSubmatch(page, -1) {
		Equal(c, "the number beside "+link[1], numberIn(link[2]), len(c.callsAt(link[1])))
		links = append(links, link[1])
	}
	if len(links) > 0 {
		c.follow(links)
	}
	return links
}

func (c *counter) checkPicker(address, key string) {
	query := c.queryOf(address)
	links := c.checkLinks(c.admin.Get("/audit/values?key=" + key + "&q=" + url.QueryEscape(query.String())).Body)
	Equal(c, "values of "+key, len(links), distinct(where(c.all, plainMeaning(c, query.Set(key, ""))), key))
}

func (c *counter) checkOverview() {
	page := c.admin.Get("/").Body
	links := c.checkLinks(page)
	Equal(c, "numbers that were read", len(links), 3+strings.Count(page, "<meter"))
	day := c.queryOf(links[0])
	Equal(c, "the overview's span", timeIn(c, day.Get("until")).Sub(timeIn(c, day.Get("since"))), 24*time.Hour)
}

func (c *counter) checkSearchAudit(agent *Client) {
	for text, holds := range plainTerms {
		if !strings.Contains(text, ":") {
			continue // no tool searches arguments
		}
		var found api.FoundCalls
		answer := agent.Call("search_audit", `{"query":`+string(rawjson.String(text+" -tool:search_audit"))+`}`)
		Must(c, json.Unmarshal([]byte(answer.Text()), &found))
		calls := where(c.all, holds)
		Equal(c, text, int(found.Total), len(calls))
		Equal(c, text+" refused", int(found.Outcomes.Refused), withOutcome(calls, "refused"))
		Equal(c, text+" clients", fmt.Sprint(found.Clients, len(found.Groups)), fmt.Sprint(distinct(calls, "client"), distinct(calls, "client")))
		for _, group := range found.Groups {
			Equal(c, text+" "+group.Client, int(group.Total), len(where(calls, func(c *plainCall) bool { return c.Client == group.Client })))
		}
		left := len(calls)
		for _, bar := range found.Histogram {
			isWithin := func(c *plainCall) bool { return !c.CreatedAt.Before(bar.Since) && c.CreatedAt.Before(bar.Until) }
			Equal(c, text+" at "+bar.Since.String(), int(bar.Total), len(where(calls, isWithin)))
			left -= int(bar.Total)
		}
		Equal(c, text+" outside the bars", left, 0)
	}
}
