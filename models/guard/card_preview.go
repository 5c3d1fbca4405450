package guard

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/approval"
	"github.com/behalf-gateway/behalf/models/audit"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/registry"
)

// PreviewKind says how far a card's account of the effect can be trusted.
type PreviewKind string

// The kinds of preview.
const (
	FromDryRun    PreviewKind = "dry run"   // the route did the work, and rolled it back
	FromRead      PreviewKind = "read"      // a read tool showed what is there now
	FromArguments PreviewKind = "arguments" // nothing was asked
)

// maxBeforeText bounds what a card keeps of a read. Its stamp covers the whole.
const maxBeforeText = 256 << 10

// CardPreview is what a card says about the effect of its call.
type CardPreview struct {
	Kind     PreviewKind         `json:"kind"`
	Headline string              `json:"headline"`
	Changes  []models.Transition `json:"changes,omitempty"`

	ReadTool      string         `json:"readTool,omitempty"`
	ReadArguments jsontext.Value `json:"readArguments,omitzero"`
	Before        string         `json:"before,omitempty"`
	After         *string        `json:"after,omitempty"`
	// Problem is why the dry run or the read gave nothing.
	Problem string `json:"problem,omitempty"`

	At        time.Time `json:"at"`
	Refreshed bool      `json:"refreshed,omitempty"` // it differed at an Approve
	stamp     string
}

// errand is a read that the gateway makes for a card, under its requester's grant.
type errand struct {
	cardRef string
	dryRun  bool
}

// runErrand answers an errand that the gates have not refused. It never parks or previews in its turn.
func (c *call) runErrand(ctx context.Context) (Reply, error) {
	c.action.Preview, c.action.ApprovalRef = true, c.errand.cardRef
	if c.errand.dryRun {
		return c.recorded(ctx, recordedBeforeDryRun, nil, func(ctx context.Context) (outcome, audit.Condition) { return c.callRoute(ctx, true), nil })
	}
	if c.decision.Outcome != policy.Allow || c.decision.Tool.Effect != models.EffectRead {
		return c.record(outcome{status: models.StatusErrored, failure: c.failure(policy.CodeForbidden, "This read would itself need a confirmation or an approval.")}, nil)
	}
	return c.run(ctx)
}

func (c *call) send(ctx context.Context, task errand, tool string, arguments jsontext.Value) Reply {
	read := c.newCall(Request{Caller: c.Caller, Tool: tool, Arguments: arguments})
	read.errand, read.counted = &task, true
	return read.complete(ctx)
}

// cardPreview finds out what the call would do. The failure is that of a dry run.
func (c *call) cardPreview(ctx context.Context, cardRef string) (CardPreview, *Failure) {
	tool, arguments := c.decision.Tool, c.decision.Arguments
	masked := c.redactor.Mask(arguments)
	preview := CardPreview{Kind: FromArguments, Headline: registry.Headline(tool, masked), At: models.Now()}
	var failure *Failure
	var unmasked string
	if read, mapped := registry.BeforeCall(tool, arguments); read != nil {
		reply := c.send(ctx, errand{cardRef: cardRef}, read.Name, mapped)
		preview.Kind, preview.ReadTool, preview.ReadArguments, preview.After = FromRead, read.Name, c.redactor.Mask(mapped), registry.AfterText(tool, masked)
		unmasked = reply.Text()
		reply.Result, _ = rawjson.ParseObject(c.redactor.Mask(reply.Result.JSON())) // masking keeps it an object
		switch {
		case reply.Failure != nil:
			unmasked = ""
			preview.Kind, preview.Problem = FromArguments, reply.Failure.Message
		case reply.Result.IsTrue("isError"):
			preview.Problem = reply.Text()
		default:
			preview.Before = reply.Text()
		}
	} else if tool.Connection == nil && tool.Effect != models.EffectRead {
		reply := c.send(ctx, errand{cardRef, true}, tool.Name, arguments)
		var dry models.Preview
		if failure = reply.Failure; failure == nil && json.Unmarshal(reply.Result.Get("structuredContent"), &dry) != nil {
			failure = c.failure(policy.CodeUpstreamError, "The gateway could not finish the dry run.")
		}
		if failure != nil {
			preview.Problem = failure.Message
		}
		preview.Kind, preview.Headline, preview.Changes = FromDryRun, cmp.Or(models.OneLine(dry.Headline), preview.Headline), dry.Changes
	}
	preview.stamp = models.Digest(string(rawjson.Must(preview.Changes)) + unmasked + "\x00" + preview.Problem)[:16]
	preview.Before, preview.Problem = models.Clip(preview.Before, maxBeforeText), models.Clip(preview.Problem, 2000)
	return preview, failure
}

func argumentsPlace(ref string) string { return "arguments of card " + ref }
func previewPlace(ref string) string   { return "preview of card " + ref }

// lastingPreview is what an ended card keeps of its preview: no more of any text than the trail would.
func (g *Guard) lastingPreview(card *approval.Card) []byte {
	preview, err := g.openPreview(card)
	if err != nil {
		return nil
	}
	limit := g.config.Limits.TrailPayloadBytes
	if preview.Before = models.Clip(preview.Before, limit); preview.After != nil {
		preview.After = new(models.Clip(*preview.After, limit))
	}
	for i, change := range preview.Changes {
		preview.Changes[i].Before, preview.Changes[i].After = models.Clip(change.Before, limit), models.Clip(change.After, limit)
	}
	return g.sealPreview(card.Ref, preview)
}

func (g *Guard) openPreview(card *approval.Card) (preview CardPreview, err error) {
	plain, err := g.config.Key.Open(card.SealedPreview, previewPlace(card.Ref))
	if err == nil {
		err = json.Unmarshal(plain, &preview, rawjson.Lenient)
	}
	return preview, err
}

func (g *Guard) sealPreview(ref string, preview CardPreview) []byte {
	return g.config.Key.Seal(rawjson.Must(preview), previewPlace(ref))
}
