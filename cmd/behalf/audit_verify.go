package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
	"github.com/behalf-gateway/behalf/models/guard"
	"github.com/behalf-gateway/behalf/web"
)

type auditCheckpointCommand struct{}

func (*auditCheckpointCommand) Run(ctx context.Context, env *environment) error {
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		checkpoint, err := app.Chain.Checkpoint(ctx, workspace.ID)
		if err != nil {
			return err
		}
		file, err := checkpoint.File()
		if err == nil {
			_, err = os.Stdout.Write(file)
		}
		return err
	})
}

type auditVerifyCommand struct {
	// A pointer, so that an empty name from a script is an error rather than a weaker check.
	Checkpoint *string `placeholder:"FILE" help:"Also check that the chain still reaches this checkpoint."`
}

func (c *auditVerifyCommand) Run(ctx context.Context, env *environment) error {
	var checkpoint *chain.Checkpoint
	if c.Checkpoint != nil {
		file, err := os.Open(*c.Checkpoint)
		if err != nil {
			return fmt.Errorf("read the checkpoint: %w", err)
		}
		checkpoint, err = chain.ReadCheckpoint(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return env.inWorkspace(ctx, func(app *web.App, workspace *models.Workspace) error {
		report, err := app.Chain.Verify(ctx, workspace.ID, checkpoint)
		if err != nil {
			return err
		}
		signed, err := app.Guard.Cards.VerifySignatures(ctx, workspace.ID)
		if err != nil {
			return err
		}
		if report.Seals == 0 {
			fmt.Println("Nothing is sealed yet, so nothing was checked.")
		} else {
			fmt.Printf("Intact: %s in %s, the newest from %s.\n", models.Plural(int(report.Rows), "row"), models.Plural(int(report.Seals), "seal"), report.SealedAt.UTC().Format(time.RFC3339))
		}
		if report.Blanked > 0 {
			fmt.Printf("Payloads purged on the record: %s.\n", models.Plural(int(report.Blanked), "row"))
		}
		if report.Unsealed > 0 {
			fmt.Printf("Not sealed yet: %s.\n", models.Plural(int(report.Unsealed), "row"))
		}
		printSignatures(signed)
		if checkpoint != nil {
			fmt.Printf("The chain reaches the checkpoint of %s.\n", checkpoint.SealedAt)
		}
		return nil
	})
}

func printSignatures(signed guard.SignatureReport) {
	if signed.Signatures == 0 {
		return
	}
	fmt.Printf("Passkey signatures: %d, for %s. All hold.\n", signed.Signatures, models.Plural(signed.Approvals, "approval"))
	if signed.Compared > 0 {
		fmt.Printf("Calls compared with the signed arguments: %d. All match.\n", signed.Compared)
	}
	if signed.ByUnannouncedKeys > 0 {
		fmt.Printf("Signed with a key whose adding is not in this admin log: %d.\n", signed.ByUnannouncedKeys)
	}
}
