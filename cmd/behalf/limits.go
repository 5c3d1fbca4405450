package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/behalf-gateway/behalf/models"
)

// duration is a flag such as 30m, 2h or 7d.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	length, err := models.ParseDuration(string(text))
	*d = duration(length)
	return err
}

type limitFlags struct {
	MaxRequest      models.ByteSize `default:"${request}" help:"Largest request."`
	MaxJSONDepth    int             `name:"max-json-depth" default:"${depth}" help:"Deepest nesting of a request."`
	MaxResult       models.ByteSize `default:"${result}" help:"Largest result of a tool."`
	MaxInFlight     models.ByteSize `default:"${flight}" help:"Memory for all large requests and results at once."`
	MaxTrailPayload models.ByteSize `default:"${payload}" help:"How much of each payload the trail keeps."`
	MaxTools        int             `default:"${tools}" help:"Most tools of one connection."`
	MaxDocument     models.ByteSize `default:"${document}" help:"Largest OpenAPI document."`
	MaxSQLRows      int             `name:"max-sql-rows" default:"${rows}" help:"Most rows of a SQL result."`
	MaxProcesses    int             `default:"${processes}" help:"Most processes that one connection runs for its members."`
	MaxOpenCards    int             `default:"${cards}" help:"Most open cards of one user."`
	MaxSiteRequests int             `default:"${site}" help:"Most requests to published sites from one address in a minute."`
	MaxGrantAge     duration        `default:"${grant}" help:"The longest that a member can connect a client for."`
	CallTimeout     duration        `default:"${call}" help:"How long a call may go without progress."`
	IdleTimeout     duration        `default:"${idle}" help:"How long an unused upstream process keeps running."`
}

func limitDefaults() kong.Vars {
	limits := models.DefaultLimits()
	return kong.Vars{
		"request": models.ByteSize(limits.RequestBytes).String(), "depth": strconv.Itoa(limits.JSONDepth),
		"result": models.ByteSize(limits.ResultBytes).String(), "payload": models.ByteSize(limits.TrailPayloadBytes).String(),
		"tools": strconv.Itoa(limits.ToolsPerConnection), "call": limits.CallTimeout.String(), "idle": limits.IdleTimeout.String(),
		"document": models.ByteSize(limits.DocumentBytes).String(), "rows": strconv.Itoa(limits.SQLRows), "processes": strconv.Itoa(limits.PersonalProcesses),
		"cards": strconv.Itoa(limits.OpenCards), "grant": models.FormatDuration(limits.GrantAge), "site": strconv.Itoa(limits.SiteRequests),
		"flight": models.ByteSize(limits.InFlightBytes).String(),
	}
}

// Validate is called by the parser.
func (f limitFlags) Validate() error {
	if min(f.MaxJSONDepth, f.MaxTools, f.MaxOpenCards, f.MaxSQLRows, f.MaxProcesses, f.MaxSiteRequests) < 1 {
		return errors.New("--max-json-depth, --max-tools, --max-open-cards, --max-sql-rows, --max-processes and --max-site-requests must be at least 1")
	}
	return nil
}

func (f limitFlags) limits() models.Limits {
	return models.Limits{
		RequestBytes: int(f.MaxRequest), JSONDepth: f.MaxJSONDepth, ResultBytes: int(f.MaxResult), TrailPayloadBytes: int(f.MaxTrailPayload),
		DocumentBytes: int(f.MaxDocument), SQLRows: f.MaxSQLRows, PersonalProcesses: f.MaxProcesses, SiteRequests: f.MaxSiteRequests,
		ToolsPerConnection: f.MaxTools, OpenCards: f.MaxOpenCards, GrantAge: time.Duration(f.MaxGrantAge), CallTimeout: time.Duration(f.CallTimeout), IdleTimeout: time.Duration(f.IdleTimeout),
		BodyTimeout: models.DefaultLimits().BodyTimeout, KeepAlive: models.DefaultLimits().KeepAlive,
		InFlightBytes: int(f.MaxInFlight),
	}
}
