package guard

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/upstream"
	"github.com/behalf-gateway/behalf/models/notify"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// target decrypts what the connector needs to reach the connection.
func (g *Guard) target(connection *models.Connection, masker secrets.Masker) (upstream.Target, error) {
	credentials, err := registry.OpenCredentials(g.config.Key, connection)
	return upstream.Target{
		ID: connection.ID, Revision: connection.Revision, Command: connection.Command, URL: connection.URL,
		Env: credentials.Env, Headers: credentials.Headers, Mask: masker.Text,
	}, err
}

func (c *call) callUpstream(ctx context.Context) outcome {
	tool := c.decision.Tool
	masker := c.snap.maskers[tool.Connection.ID]
	target, err := c.target(tool.Connection.Connection, masker)
	if err != nil {
		c.config.Log.Error("a connection's secrets cannot be read", "ref", c.ref, "connection", tool.Connection.Name, "error", err)
		return c.failed(ctx, "The connection's secrets cannot be read. Ask an admin to enter them again.", false)
	}
	request := upstream.Call{Tool: tool.UpstreamName, Arguments: c.decision.Arguments, InputSchema: tool.Schema.JSON, ReadOnly: tool.Effect == models.EffectRead}
	request.Relay = c.relay(masker)
	if c.OnProgress != nil {
		request.OnProgress = func(p upstream.Progress) { c.OnProgress(Progress{p.Progress, p.Total, masker.Text(p.Message)}) }
	}
	raw, err := c.pool.Call(ctx, target, request)
	if err != nil {
		fault := asFault(err)
		return c.failed(ctx, fault.Message, fault.MayHaveRun)
	}
	unmasked := raw
	raw = masker.JSON(raw)
	result, err := rawjson.ParseObject(raw)
	if err != nil || result.CheckKeys() != nil {
		return c.failed(ctx, "The tool's answer is not a valid result.", true)
	}
	if asksForInput(result) {
		return c.endRound(ctx, result, unmasked)
	}
	if result.IsTrue("isError") {
		return outcome{status: models.StatusErrored, result: result, body: raw, code: policy.CodeToolError}
	}
	return outcome{status: models.StatusAutoRun, result: result, body: raw, records: countRecords(result.Get("structuredContent"))}
}

func asFault(err error) *upstream.Error {
	if fault, ok := errors.AsType[*upstream.Error](err); ok {
		return fault
	}
	return &upstream.Error{Message: "The connection failed.", Detail: err.Error(), MayHaveRun: true}
}

// Discover contacts a connection, records its health, and stores the tools that it offers.
// A failure to reach it is a Conflict that says why, for those who manage it.
func (g *Guard) Discover(ctx context.Context, connection *models.Connection, actor models.Actor) error {
	if err := actor.Require(models.ConnectionsManage); err != nil {
		return err
	}
	if connection.Disabled {
		return models.Conflict("%s is disabled: enable it first", connection.Name)
	}
	masker, err := registry.OpenMasker(g.config.Key, connection)
	if err != nil {
		return err
	}
	target, err := g.target(connection, masker)
	if err != nil {
		return err
	}
	offer, err := g.pool.ListTools(ctx, target)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	g.listedSince.Store(connection.ID, g.pool.State(connection.ID).Since)
	// A command has its own folder and PATH. Past the first contact, only the server knows the health.
	if g.serving.Load() || connection.DiscoveredAt.IsZero() {
		g.saveHealth(connection.ID, err)
	}
	if err != nil {
		return models.Conflict("%s", asFault(err).Detail)
	}
	return g.recordOffer(ctx, connection, actor, masker, offer)
}

func (g *Guard) recordOffer(ctx context.Context, connection *models.Connection, actor models.Actor, masker secrets.Masker, offer []jsontext.Value) error {
	for i, definition := range offer {
		// Only prose is masked: a name or a schema that lost a word would no longer work.
		offer[i] = rawjson.Replace(definition, func(key string, token jsontext.Value) jsontext.Value {
			if token.Kind() == '"' && (key == "description" || key == "title" || key == "default") {
				return masker.JSON(token)
			}
			return nil
		})
	}
	return g.config.DB.Change(ctx, connection.WorkspaceID, actor, func(c *models.Change) error {
		return registry.RecordOffer(ctx, c, connection, offer)
	})
}

func (g *Guard) saveHealth(connectionID string, failure error) {
	detail := ""
	if failure != nil {
		detail = asFault(failure).Detail
		g.config.Log.Warn("a connection failed", "connection", connectionID, "error", detail)
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	if err := g.config.DB.SaveHealth(ctx, connectionID, detail, notify.ConnectionFailed); err != nil {
		g.config.Log.Error("a connection's health could not be saved", "connection", connectionID, "error", err)
	}
}

// Process is what this replica knows of a connection's process.
type Process struct {
	Running bool
	PID     int
	Since   time.Time
	Stderr  string // its last lines, secrets masked
}

// Process reports on the connection's process. It starts nothing.
func (g *Guard) Process(connectionID string) Process { return Process(g.pool.State(connectionID)) }
