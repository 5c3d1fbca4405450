package chain

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
)

const maxCheckpointBytes = 64 << 10

// Checkpoint is a signed statement of how far a chain had come. Kept elsewhere, it shows a tail that was cut off.
type Checkpoint struct {
	WorkspaceID string `json:"workspaceId"`
	Seal        int64  `json:"seal"`
	Hash        string `json:"hash"`
	SealedAt    string `json:"sealedAt"`
	KeyID       string `json:"keyId"`
	PublicKey   []byte `json:"publicKey"`
	Signature   []byte `json:"signature"`
}

func (c *Checkpoint) signedText() []byte {
	return fmt.Appendf(nil, "behalf checkpoint 1\n%s\n%d\n%s\n%s\n", c.WorkspaceID, c.Seal, c.Hash, c.SealedAt)
}

// File is the checkpoint as ReadCheckpoint reads it.
func (c *Checkpoint) File() ([]byte, error) {
	text, err := json.Marshal(c, jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// ReadCheckpoint reads a checkpoint's file. Verify checks its signature.
func ReadCheckpoint(source io.Reader) (*Checkpoint, error) {
	c := new(Checkpoint)
	if err := json.UnmarshalRead(io.LimitReader(source, maxCheckpointBytes), c); err != nil || c.Seal < 1 {
		return nil, models.Invalid("checkpoint", "the file is not a checkpoint such as `behalf audit checkpoint` prints")
	}
	return c, nil
}

// Checkpoint seals what is waiting, and signs the head of the workspace's chain.
func (k *Keeper) Checkpoint(ctx context.Context, workspaceID string) (*Checkpoint, error) {
	if err := k.Seal(ctx); err != nil {
		return nil, err
	}
	newest, err := head(ctx, k.db, workspaceID)
	if err != nil {
		return nil, err
	}
	if !ed25519.Verify(k.public, newest.hash(), newest.Signature) {
		return nil, models.Conflict("the newest seal is missing or was altered, so there is nothing to vouch for: run `behalf audit verify`")
	}
	c := &Checkpoint{
		WorkspaceID: workspaceID, Seal: newest.Seq, Hash: hex.EncodeToString(newest.hash()),
		SealedAt: newest.CreatedAt.UTC().Format(time.RFC3339), KeyID: k.KeyID(), PublicKey: k.public,
	}
	c.Signature = ed25519.Sign(k.private, c.signedText())
	return c, nil
}

// vet refuses a checkpoint that says nothing about this workspace's chain.
func (k *Keeper) vet(c *Checkpoint, workspaceID string) error {
	switch {
	case c.KeyID != k.KeyID():
		return models.Invalid("checkpoint", "the checkpoint names the key %q, and this database has %q: it is from another installation, or the key was replaced", models.Clip(c.KeyID, 20), k.KeyID())
	case !ed25519.Verify(k.public, c.signedText(), c.Signature):
		return models.Invalid("checkpoint", "the checkpoint was altered: its signature does not match")
	case c.WorkspaceID != workspaceID:
		return models.Invalid("checkpoint", "the checkpoint is of another workspace")
	}
	return nil
}
