package web

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

var (
	opsAgent      = demoClient{"editor", "Ops agent"}
	analystAgent  = demoClient{"editor", "Analyst agent"}
	researchAgent = demoClient{"viewer", "Research agent"}
	helpdeskAgent = demoClient{"support", "Helpdesk agent"}
	onCallAgent   = demoClient{"approver", "On-call agent"}
	// nightlyBot is the demo's bot, which gets its token as any bot does.
	nightlyBot = demoClient{name: demoBotName}
)

// pastScene is one client's calls in the week before the demo began.
type pastScene struct {
	at     time.Time
	client demoClient
	calls  []demoCall
	// pause is the time from one call to the next.
	pause time.Duration
	// verdicts are on the card that the last call opens.
	verdicts []demoVerdict
	// ban is why the client's member is banned during the calls, if they are.
	ban string
}

const (
	demoDays   = 7
	usualPause = 9 * time.Second
	// verdictPause is how long a person takes over a card.
	verdictPause = 4 * time.Minute
	// longestScene is more than any scene takes, so that none reaches into the present.
	longestScene = 20 * time.Minute
)

// usualWork is what each agent does on any working day. A viewer's restart is refused, and "cart" is no service.
var usualWork = []struct {
	client demoClient
	calls  []demoCall
}{
	{opsAgent, []demoCall{
		{"deploys_list_services", `{}`}, {"deploys_read_logs", `{"service":"checkout"}`},
		{"deploys_get_config", `{"service":"checkout"}`}, {"deploys_read_logs", `{"service":"search"}`},
		{"deploys_read_logs", `{"service":"billing"}`}, {"deploys_restart", `{"service":"search"}`},
		{"deploys_read_logs", `{"service":"cart"}`},
	}},
	{analystAgent, []demoCall{
		{"warehouse_production_schema", `{}`},
		{"warehouse_production_query", `{"sql":"SELECT status, COUNT(*) AS orders FROM orders GROUP BY status"}`},
		{"warehouse_production_query", `{"sql":"SELECT region, COUNT(*) AS customers FROM customers GROUP BY region"}`},
		{"warehouse_staging_query", `{"sql":"SELECT SUM(total_cents) / 100 AS total FROM orders WHERE status = 'open'"}`},
	}},
	{researchAgent, []demoCall{
		{"list_pages", `{"status":"published"}`}, {"get_page", `{"pageId":"launch-post"}`}, {"get_page", `{"pageId":"welcome"}`},
		{"deploys_list_services", `{}`}, {"deploys_read_logs", `{"service":"storefront"}`},
		{"deploys_restart", `{"service":"storefront"}`},
	}},
	{helpdeskAgent, []demoCall{{"whoami", `{}`}, {"list_members", `{}`}, {"list_connections", `{}`}}},
	{onCallAgent, []demoCall{{"deploys_list_services", `{}`}, {"deploys_read_logs", `{"service":"billing"}`}}},
}

// pastScenes is the week before now, in order: a bot each night, agents in office hours, and one event each working day.
func pastScenes(now time.Time) (scenes []pastScene) {
	random := rand.New(rand.NewPCG(1, 2)) // the same story each time
	events := pastEvents()
	for back := demoDays; back >= 0; back-- {
		at := func(hour, minute int) time.Time {
			return time.Date(now.Year(), now.Month(), now.Day()-back, hour, minute, random.IntN(60), 0, now.Location())
		}
		scenes = append(scenes, pastScene{at: at(4, 0), client: nightlyBot, calls: nightlyCalls, pause: time.Second})
		if day := at(12, 0).Weekday(); day == time.Saturday || day == time.Sunday {
			continue
		}
		for hour := 9; hour < 18; hour++ {
			work := usualWork[(hour+back)%len(usualWork)]
			scene := pastScene{at: at(hour, random.IntN(25)), client: work.client, pause: usualPause}
			for range 3 + random.IntN(8) {
				// The smaller of two favours the first calls, so the odd ones stay rare.
				scene.calls = append(scene.calls, work.calls[min(random.IntN(len(work.calls)), random.IntN(len(work.calls)))])
			}
			scenes = append(scenes, scene)
		}
		if len(events) > 0 {
			events[0].at = at(10+len(events), 35)
			scenes = append(scenes, events[0])
			events = events[1:]
		}
	}
	scenes = slices.DeleteFunc(scenes, func(scene pastScene) bool { return scene.at.After(now.Add(-longestScene)) })
	slices.SortFunc(scenes, func(a, b pastScene) int { return a.at.Compare(b.at) })
	return scenes
}

// pastEvents has one for each working day.
func pastEvents() []pastScene {
	deploy := func(service, version string, approver demoVerdict) pastScene {
		call := demoCall{"deploys_deploy", fmt.Sprintf(`{"service":%q,"version":%q}`, service, version)}
		return pastScene{
			client: opsAgent, calls: []demoCall{{"deploys_list_services", `{}`}, call}, pause: usualPause,
			verdicts: []demoVerdict{{role: opsAgent.role}, approver},
		}
	}
	restarts := slices.Repeat([]demoCall{{"deploys_restart", `{"service":"billing"}`}}, 75) // 15 past the default limit
	reads := []demoCall{{"list_pages", `{}`}, {"warehouse_production_query", `{"sql":"SELECT * FROM customers"}`}}
	return []pastScene{
		deploy("checkout", "2.4.0", demoVerdict{role: "approver", reason: "It has run on staging since the morning."}),
		{client: opsAgent, calls: restarts, pause: 500 * time.Millisecond},
		deploy("billing", "3.0.0", demoVerdict{role: "approver", reason: "Not during the billing run.", rejects: true}),
		{client: researchAgent, calls: reads, pause: 5 * time.Minute, ban: "Their laptop is missing."},
		deploy("billing", "3.0.0", demoVerdict{role: "approver", reason: "The billing run is over."}),
	}
}
