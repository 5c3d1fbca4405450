package web_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

const day = 24 * time.Hour

// sealedTrail has four sealed calls.
func sealedTrail(t *testing.T) (*App, []*models.Action) {
	app := New(t)
	app.ConnectHTTP("up", upstreamtest.Options{})
	client := app.Client("editor")
	for i := range 4 {
		client.Call("up_echo", fmt.Sprintf(`{"note":"payload %d"}`, i))
	}
	Must(t, app.Chain.Seal(t.Context()))
	return app, app.Actions()
}

// verdict is "intact", or the fault.
func verdict(app *App, checkpoint *chain.Checkpoint) string {
	if _, err := app.Chain.Verify(app.T.Context(), app.WorkspaceID, checkpoint); err != nil {
		return err.Error()
	}
	return "intact"
}

func report(app *App) chain.Report {
	app.T.Helper()
	report, err := app.Chain.Verify(app.T.Context(), app.WorkspaceID, nil)
	Must(app.T, err)
	return report
}

func holds(app *App, action *models.Action) bool {
	held, err := chain.Holds(app.T.Context(), app.DB, action)
	Must(app.T, err)
	return held
}

func countRows(app *App, from string) (count int64) {
	Must(app.T, app.DB.NewRaw("SELECT COUNT(*) FROM "+from).Scan(app.T.Context(), &count))
	return count
}

func purgeIn(app *App, days time.Duration) error {
	return app.Chain.Purge(app.T.Context(), models.Now().Add(days*day))
}

func TestAnEditOfAnyColumnIsNamed(t *testing.T) {
	t.Parallel()
	app, _ := sealedTrail(t)
	for log, table := range map[string]string{"actions": "ai_actions", "admin": "admin_events"} {
		row := map[string]any{}
		Must(t, app.DB.NewRaw("SELECT * FROM "+table+" WHERE id = 2").Scan(t.Context(), &row))
		Equal(t, "columns found", len(row) >= 10, true)
		for column, stored := range row {
			var edited any
			switch value := stored.(type) {
			case string:
				edited = value + "x"
			case int64:
				edited = value ^ 1
			case bool:
				edited = !value
			case time.Time:
				edited = value.Add(time.Microsecond)
			}
			if column == "id" {
				continue
			}
			for _, step := range []struct {
				value any
				want  string
			}{{edited, fmt.Sprintf("row %s of the %s log was edited", row["ref"], log)}, {stored, "intact"}} {
				_, err := app.DB.WriteOne(t.Context(), "UPDATE "+table+" SET "+column+" = ? WHERE id = 2", step.value)
				Must(t, err)
				Equal(t, table+"."+column, verdict(app, nil), step.want)
			}
		}
	}
}

func TestEachKindOfTamperingIsNamed(t *testing.T) {
	t.Parallel()
	const blank = "UPDATE ai_actions SET inputs_exact = FALSE, inputs_json = '', result_json = '' WHERE id = 2"
	for name, c := range map[string]struct{ statements, want string }{
		"removed":      {"DELETE FROM ai_actions WHERE id IN (2, 3)", "row REF of the actions log was removed"},
		"swapped":      {"UPDATE ai_actions SET id = -id WHERE id IN (2, 3); UPDATE ai_actions SET id = 5 + id WHERE id < 0", "row REF of the actions log was reordered"},
		"moved":        {"UPDATE ai_actions SET id = 99 WHERE id = 2", "row REF of the actions log was reordered"},
		"blanked":      {blank, "row REF of the actions log was edited"},
		"reopened":     {"UPDATE ai_actions SET status = 'running' WHERE id = 2", "row REF of the actions log was edited"},
		"forged purge": {blank + "; UPDATE seals SET blanked_id = 99 WHERE log = 'actions'", "was altered"},
		"inserted":     {"INSERT INTO admin_events SELECT 0, 'forged', workspace_id, created_at, actor, source, action, target, before_json, after_json FROM admin_events WHERE id = 1", "row forged of the admin log was inserted"},
		"seal emptied": {"UPDATE seals SET entries = NULL WHERE seq = 1", "seal 1 was altered"},
		"seal removed": {"DELETE FROM seals WHERE seq = 1", "seal 1 was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, calls := sealedTrail(t)
			Equal(t, "held before", holds(app, calls[1]), true)
			for statement := range strings.SplitSeq(c.statements, "; ") {
				app.Exec(statement)
			}
			// Later seals must not make it good.
			app.Client("editor").Call("whoami", `{}`)
			Must(t, app.Chain.Seal(t.Context()))
			Contains(t, verdict(app, nil), strings.ReplaceAll(c.want, "REF", calls[1].Ref))
			if strings.Contains(c.want, "REF") {
				Equal(t, "held after", holds(app, calls[1]), false)
			}
		})
	}
}

func TestACheckpointCatchesACutOffTail(t *testing.T) {
	t.Parallel()
	app, _ := sealedTrail(t)
	download := app.SignIn("support").Get("/audit/checkpoint")
	Contains(t, download.Header.Get("Content-Disposition"), "demo-checkpoint-")
	checkpoint, err := chain.ReadCheckpoint(strings.NewReader(download.Body))
	Must(t, err)
	Equal(t, "before", verdict(app, checkpoint), "intact")
	altered := *checkpoint
	altered.Seal--
	Contains(t, verdict(app, &altered), "the checkpoint was altered")
	Contains(t, verdict(app.Another("other"), checkpoint), "of another workspace")

	app.Exec(fmt.Sprint("DELETE FROM seals WHERE seq >= ", checkpoint.Seal))
	app.Exec("DELETE FROM admin_events WHERE id = (SELECT MAX(id) FROM admin_events WHERE workspace_id = '" + app.WorkspaceID + "')")
	Equal(t, "without the checkpoint", verdict(app, nil), "intact")
	Contains(t, verdict(app, checkpoint), "the chain was cut off")
	app.Token("editor")
	Must(t, app.Chain.Seal(t.Context()))
	Contains(t, verdict(app, checkpoint), "cut off and written again")
}

func TestARunningCallHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	app := New(t)
	upstream := app.ConnectHTTP("up", upstreamtest.Options{Modern: true})
	app.Client("viewer").Start(t.Context(), "up_wait", forever)
	Eventually(t, "the call runs", func() bool { return len(upstream.Calls()) == 1 })
	slow := app.LastAction()
	app.Client("editor").Call("up_echo", `{}`)
	Eventually(t, "the server seals the later call", func() bool { return holds(app, app.LastAction()) })
	Must(t, purgeIn(app, 31))
	Must(t, app.Chain.Seal(t.Context()))
	Equal(t, "the running call is held", holds(app, slow), false)
	Equal(t, "unsealed rows", report(app).Unsealed, 1)
	Equal(t, "its arguments", app.Actions()[0].InputsJSON, forever)
	seals := countRows(app, "seals")
	Must(t, app.Chain.Seal(t.Context()))
	Equal(t, "seals after an idle round", countRows(app, "seals"), seals)

	app.Ban("viewer")
	Eventually(t, "it is sealed once it ends", func() bool { return holds(app, slow) })
	Must(t, purgeIn(app, 31))
	Equal(t, "blanked rows", report(app).Blanked, 2)
}

func TestTwoAppsSealEachRowOnce(t *testing.T) {
	t.Parallel()
	first, _ := sealedTrail(t)
	second := Serve(t, first.Storage())
	second.WorkspaceID = first.WorkspaceID
	var group sync.WaitGroup
	for _, app := range []*App{first, second} {
		client := app.Client("editor")
		group.Go(func() {
			for range 40 {
				Equal(t, "the call", client.Call("up_echo", `{}`).Code(), "ok")
				Equal(t, "sealing", app.Chain.Seal(t.Context()), nil)
			}
			Equal(t, "purging", purgeIn(app, 31), nil)
		})
	}
	group.Wait()
	Must(t, first.Chain.Seal(t.Context()))
	Equal(t, "rows in seals", report(second).Rows, countRows(first, "ai_actions")+countRows(first, "admin_events"))
}

func TestPurgesAreRecordedAndVerify(t *testing.T) {
	t.Parallel()
	p := park(t, writesNeedAnApprover)
	p.approve("approver")
	Equal(t, "the card's result", p.check().Code(), "ok")
	open := p.parks("up_write", `{"still":"open"}`)
	p.Apply("plan: unlimited")
	for range 260 { // more than one step
		p.client.Call("up_echo", `{"note":"payload"}`)
	}
	other := p.Another("other")
	other.Apply("retention: {payloads: forever}")
	other.Client("other-admin").Call("whoami", `{}`)
	checkpoint, err := p.Chain.Checkpoint(t.Context(), p.WorkspaceID)
	Must(t, err)
	calls := int64(len(p.Actions()))

	Must(t, purgeIn(p.App, 29))
	Lacks(t, strings.Join(p.Events(), "\n"), "audit.purge")
	restore := p.FailWrites("UPDATE", "ai_actions")
	Contains(t, fmt.Sprint(purgeIn(p.App, 31)), "the disk is full")
	Equal(t, "after a purge was cut off", verdict(p.App, checkpoint), "intact")
	restore()
	Must(t, purgeIn(p.App, 31))
	Equal(t, "blank rows", countRows(p.App, "ai_actions WHERE inputs_json = '' AND result_json = '' AND NOT inputs_exact"), calls)
	Equal(t, "blanked by the report", report(p.App).Blanked, calls)
	Equal(t, "a blanked row is held", holds(p.App, p.LastAction()), true)
	Equal(t, "events", countRows(p.App, "admin_events WHERE action = 'audit.purge'"), 2)
	Contains(t, strings.Join(p.Events(), "\n"), fmt.Sprintf("operator server audit.purge actions (payloads: %d from before", calls), "audit.purge cards (payloads: 1 from")
	Equal(t, "the ended card is purged", p.card().IsPurged(), true)
	Contains(t, p.SignIn("editor").Get(p.path()).Words(), "are not kept")
	Contains(t, p.SignIn("approver").Get("/approvals/"+open).Words(), "still open")
	Contains(t, p.check().Text(), "no longer kept")

	p.Apply("retention: {rows: 365d}")
	Must(t, purgeIn(p.App, 366))
	Equal(t, "calls left", len(p.Actions()), 0)
	Equal(t, "cards left", countRows(p.App, "approvals"), 1)
	for _, event := range p.Events() {
		Contains(t, event, "audit.purge")
	}
	Equal(t, "the other workspace's payload", other.LastAction().InputsJSON, "{}")
	p.client.Call("up_echo", `{}`)
	Must(t, p.Chain.Seal(t.Context()))
	Equal(t, "after all purges", verdict(p.App, checkpoint), "intact")
	ref := p.LastAction().Ref
	p.Exec("DELETE FROM ai_actions WHERE ref = '" + ref + "'")
	Contains(t, verdict(p.App, nil), ref+" of the actions log was removed")
}

func TestBackdatedRowsAreNotPurged(t *testing.T) {
	t.Parallel()
	app, calls := sealedTrail(t)
	_, err := app.DB.WriteOne(t.Context(), "UPDATE ai_actions SET created_at = ?", models.Now().Add(-40*day))
	Must(t, err)
	Contains(t, fmt.Sprint(purgeIn(app, 0)), "not as it was sealed")
	Equal(t, "its arguments", app.Actions()[0].InputsJSON, calls[0].InputsJSON)
}
