package doctor

import (
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/chain"
)

// sealPatience is many rounds of a sealer, which runs every second.
const sealPatience = time.Minute

type sealFacts struct {
	chain.Newest
	Workspace       string
	IsServerRunning bool
	// IsCatchingUp is true if overdue rows were sealed while the doctor watched.
	IsCatchingUp bool
	Now          time.Time
}

func (f sealFacts) isOverdue() bool {
	return f.IsServerRunning && f.Unsealed > 0 && f.Now.Sub(f.WaitingSince) > sealPatience
}

func (f sealFacts) findings() (findings []Finding) {
	switch {
	case f.Problem != "":
		findings = append(findings, found(Fault, "The newest seal does not verify: %s.", f.Problem).
			fix("Keep a copy of the database as it is, and find out who wrote to it. Then check the whole chain:").
			line("behalf audit verify --workspace "+f.Workspace))
	case f.Seal > 0:
		findings = append(findings, found(OK, "The newest seal, number %d, was made %s and matches its rows.", f.Seal,
			ago(f.SealedAt, f.Now)))
	}
	rows := models.Plural(int(f.Unsealed), "row")
	switch {
	case f.Unsealed == 0:
		return append(findings, found(OK, "No row waits for a seal."))
	case !f.IsServerRunning:
		const text = "The server is not running, which leaves %s without a seal. An edit there would not show."
		return append(findings, found(Warning, text, rows).
			fix("Start the server, which seals what waits."))
	case f.isOverdue() && !f.IsCatchingUp:
		const text = "The sealer is stuck: the server is running, but has left %s without a seal, the oldest made %s."
		return append(findings, found(Fault, text, rows, ago(f.WaitingSince, f.Now)).
			fix("Look for “seal the trail” in the server's log, and mend the error there."))
	}
	return append(findings, found(OK, "The server is about to seal %s.", rows))
}
