package guard

import (
	"bytes"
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
	"github.com/behalf-gateway/behalf/models/secrets"
)

// PreviewKind says how far a card's account of the effect can be trusted.
type PreviewKind string

// The kinds of preview.
const (
	FromDryRun    PreviewKind = "dry run"   // the route did the work, and rolled it back
	FromRead      PreviewKind = "read"      // a read tool showed what is there now
	FromPlanner   PreviewKind = "planner"   // a database estimated the rows, and ran nothing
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
	Rows          int64          `json:"rows,omitempty"` // the planner's estimate
	// Problem is why the dry run or the read gave nothing.
	Problem string `json:"problem,omitempty"`

	// Result is the text of the result as it is shown, if that repeats a masked argument. The arguments are gone by then.
	Result string `json:"result,omitempty"`
	// Unrecorded is true once the card has ended, if its connection does not record results.
	Unrecorded bool `json:"unrecorded,omitempty"`

	At        time.Time `json:"at"`
	Refreshed bool      `json:"refreshed,omitempty"` // it differed at an Approve
	stamp     string
}

// errand is a read that the gateway makes for a card, under its requester's grant.
type errand struct {
	cardRef string
	dryRun  bool
	echoes  secrets.Masker // the card's masked arguments, which the read may take under other names
}

// runErrand answers an errand that the gates have not refused. It never parks or previews in its turn.
func (c *call) runErrand(ctx context.Context) (Reply, error) {
	c.action.Preview, c.action.ApprovalRef = true, c.errand.cardRef
	if c.errand.dryRun {
		return c.recorded(ctx, recordedBeforeDryRun, nil, func(ctx context.Context) (outcome, audit.Condition) {
			if c.decision.Tool.Connection != nil {
				return c.estimateRows(ctx), nil
			}
			return c.callRoute(ctx, true), nil
		})
	}
	if c.decision.Outcome != policy.Allow || c.decision.Tool.Effect != models.EffectRead {
		return c.record(outcome{status: models.StatusErrored, failure: c.failure(policy.CodeForbidden, "This read would itself need a confirmation or an approval.")}, nil)
	}
	return c.run(ctx)
}

func (c *call) send(ctx context.Context, task errand, tool string, arguments jsontext.Value) Reply {
	read := c.newCall(Request{Caller: c.Caller, Tool: tool, Arguments: arguments})
	task.echoes = c.redactor.Echoes
	read.errand, read.inquiry.purpose = &task, forCardRead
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
		ofRead := c.redactor
		useSettings(&ofRead, read)
		preview.Kind, preview.ReadTool, preview.ReadArguments, preview.After = FromRead, read.Name, ofRead.Mask(mapped), registry.AfterText(tool, masked)
		unmasked = reply.Text()
		reply.Result, _ = rawjson.ParseObject(c.redactor.MaskResult(ofRead.MaskResult(reply.Result.JSON()))) // masking keeps it an object
		switch {
		case reply.Failure != nil:
			unmasked = ""
			preview.Kind, preview.Problem = FromArguments, reply.Failure.Message
		case reply.Result.IsTrue("isError"):
			preview.Problem = reply.Text()
		default:
			preview.Before = reply.Text()
		}
	} else if source := tool.Connection; source != nil && source.Kind == models.KindSQL && !source.IsSQLite() && tool.Effect != models.EffectRead {
		// An estimate moves with the statistics, so it is no part of the stamp.
		estimate := c.send(ctx, errand{cardRef: cardRef, dryRun: true}, tool.Name, arguments).Result.Get(estimateKey)
		if estimate.Kind() == '0' && json.Unmarshal(estimate, &preview.Rows) == nil {
			preview.Kind = FromPlanner
		}
	} else if tool.Connection == nil && tool.Effect != models.EffectRead {
		reply := c.send(ctx, errand{cardRef: cardRef, dryRun: true}, tool.Name, arguments)
		var dry models.Preview
		if failure = reply.Failure; failure == nil && json.Unmarshal(reply.Result.Get("structuredContent"), &dry) != nil {
			failure = c.failure(policy.CodeUpstreamError, "The gateway could not finish the dry run.")
		}
		if failure != nil {
			preview.Problem = failure.Message
		}
		preview.Kind, preview.Headline, preview.Changes = FromDryRun, cmp.Or(models.OneLine(c.redactor.MaskText(dry.Headline)), preview.Headline), dry.Changes
	}
	preview.stamp = stampOf(preview.Changes, unmasked, preview.Problem)
	preview.Before, preview.Problem = models.Clip(preview.Before, maxBeforeText), models.Clip(c.redactor.MaskText(preview.Problem), 2000)
	for i, change := range preview.Changes {
		preview.Changes[i] = models.Transition{Subject: c.redactor.MaskText(change.Subject), Before: c.redactor.MaskText(change.Before), After: c.redactor.MaskText(change.After)}
	}
	return preview, failure
}

func argumentsPlace(ref string) string { return "arguments of card " + ref }
func previewPlace(ref string) string   { return "preview of card " + ref }

// echoedResult is the masked text of a result that repeats a masked argument, or else "".
func (c *call) echoedResult(ended outcome) string {
	result := ended.reply().Result.JSON()
	if bytes.Equal(c.redactor.Echoes.JSON(result), result) {
		return ""
	}
	masked, _ := rawjson.ParseObject(c.redactor.MaskResult(result)) // masking keeps it an object
	return cmp.Or(Reply{Result: masked}.Text(), secrets.Masked)
}

// lastingPreview is what an ended card keeps of its preview: no more of any text than the trail would.
func (g *Guard) lastingPreview(card *approval.Card, result string) []byte {
	preview, err := g.openPreview(card)
	if err != nil {
		return nil
	}
	switch g.recordingOf(card) {
	case models.RecordMetadata:
		return g.sealPreview(card.Ref, CardPreview{Kind: FromArguments, Headline: card.Title, Unrecorded: true})
	case models.RecordArguments:
		return g.sealPreview(card.Ref, CardPreview{Kind: FromArguments, Headline: preview.Headline, Unrecorded: true})
	}
	limit := g.config.Limits.TrailPayloadBytes
	preview.Result = models.Clip(result, limit)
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
