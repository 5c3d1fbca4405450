package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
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
	After         *string        `json:"after,omitzero"` // an empty text is one too
	Rows          int64          `json:"rows,omitempty"` // the planner's estimate
	// Problem is why the dry run or the read gave nothing.
	Problem string `json:"problem,omitempty"`

	// Result is the text of the result as it is shown, if that repeats a masked argument. The arguments are gone by then.
	Result string `json:"result,omitempty"`
	// Unrecorded is true once the card has ended, if its connection does not record results.
	Unrecorded bool `json:"unrecorded,omitempty"`

	// Record is what its connection recorded when it was made.
	Record models.Recording `json:"record,omitempty"`
	// Salt goes into the digests that an approver signs, so that they confirm no guess once it is purged.
	Salt string `json:"salt,omitempty"`

	At        time.Time `json:"at"`
	Refreshed bool      `json:"refreshed,omitempty"` // it differed at an Approve
	WasUnread bool      `json:"wasUnread,omitzero"`  // the preview that it replaced had only a Problem
	// Unchecked is why the read or the dry run gave nothing when it was last repeated.
	Unchecked string `json:"unchecked,omitempty"`

	stamp   string
	finding finding
}

// sendForCard makes a call of its own for this call's card, under the same grant. It is gated and recorded.
func (c *call) sendForCard(ctx context.Context, why purpose, tool string, arguments jsontext.Value) (Reply, *call) {
	c.request.Room.Release() // or the read might wait for its own parent
	sent := newCall(c.guard, Request{Caller: c.request.Caller, Tool: tool, Arguments: arguments}, why)
	sent.parent = c
	return sent.complete(ctx), sent
}

// cardPreview finds out what the call would do. The failure is that of an exact dry run.
func (c *call) cardPreview(ctx context.Context) (CardPreview, *Failure) {
	tool, arguments := c.ruling.Tool, c.ruling.Arguments
	masked := c.redactor.Mask(arguments)
	preview := CardPreview{
		Kind: FromArguments, Headline: registry.Headline(tool, masked), At: models.Now(),
		Record: c.redactor.Record, Salt: rand.Text(),
	}
	var failure *Failure
	var readText string
	if read, mapped := registry.BeforeCall(tool, arguments); read != nil {
		preview.After = registry.AfterText(tool, masked)
		readText = c.addRead(ctx, &preview, read, mapped)
	} else if accuracy := c.guard.fleet.Accuracy(tool); accuracy != connector.NoPreview {
		failure = c.addDryRun(ctx, &preview, accuracy)
	}
	// An estimate moves with the statistics, so it is no part of the stamp.
	preview.stamp = connector.Stamp(preview.Changes, readText, preview.Problem)
	mask := c.redactor.MaskText
	preview.Before, preview.Problem = models.Clip(preview.Before, maxBeforeText), models.Clip(mask(preview.Problem), 2000)
	for i, change := range preview.Changes {
		preview.Changes[i] = models.Transition{Subject: mask(change.Subject), Before: mask(change.Before), After: mask(change.After)}
	}
	return preview, failure
}

// addRead shows what is there now. It returns the read's text as it was before the trail's masks.
func (c *call) addRead(ctx context.Context, preview *CardPreview, read *policy.Tool, arguments jsontext.Value) string {
	reply, sent := c.sendForCard(ctx, forCardRead, read.Name, arguments)
	ofRead := c.redactor
	useSettings(&ofRead, read)
	preview.ReadTool, preview.ReadArguments = read.Name, ofRead.Mask(arguments)
	if reply.Failure != nil {
		preview.Problem, preview.finding = reply.Failure.Message, unknown
		return ""
	}
	masked, _ := rawjson.ParseObject(c.redactor.MaskResult(ofRead.MaskResult(reply.Result.JSON()))) // masking keeps it an object
	preview.Kind, preview.finding = FromRead, findingOfRead(masked.IsTrue("isError"), sent.status)
	if masked.IsTrue("isError") {
		preview.Problem = cmp.Or(Reply{Result: masked}.Text(), "An error, with no text.")
	} else {
		preview.Before = Reply{Result: masked}.Text()
	}
	return reply.Text()
}

func (c *call) addDryRun(ctx context.Context, preview *CardPreview, accuracy connector.Accuracy) *Failure {
	reply, sent := c.sendForCard(ctx, forCardDryRun, c.ruling.Tool.Name, c.ruling.Arguments)
	effect := sent.effect
	if accuracy == connector.Estimated {
		if reply.Failure == nil && effect.Rows != nil {
			preview.Kind, preview.Rows = FromPlanner, *effect.Rows
		}
		return nil
	}
	preview.Kind = FromDryRun
	if reply.Failure != nil {
		preview.Problem, preview.finding = reply.Failure.Message, findingOfDryRun(reply.Failure)
		return reply.Failure
	}
	preview.Headline = cmp.Or(models.OneLine(c.redactor.MaskText(effect.Headline)), preview.Headline)
	preview.Changes = effect.Changes
	return nil
}
