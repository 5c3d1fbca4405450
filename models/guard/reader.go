package guard

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// maxReaderInputs bounds what a stranger can have stored by one call. The reader tools' arguments are shorter.
const maxReaderInputs = 1024

// describeReader prepares the row of a call on reader.
func (c *call) describeReader(facts policy.Caller) {
	c.action.Via, c.action.UserEmail, c.reader = c.Caller.Via, facts.Reader.Email, facts.Reader
	c.siteURL = c.home(c.snap, c.Caller)
	c.redactor.Limit = min(c.redactor.Limit, maxReaderInputs)
}

// isStrangerAtPlan reports whether gate 4 refused someone of whom nothing is known. No allowance bounds those calls, so they share a row.
func (c *call) isStrangerAtPlan() bool {
	return c.Caller.Surface == models.SurfaceReader && c.decision.Gate == policy.GatePlan && c.reader.Email == ""
}

// isStrangerAtDoor reports whether a limited site refused someone of whom nothing is known. That leaves no row, as on mcp.
func (c *call) isStrangerAtDoor() bool {
	return c.Caller.Surface == models.SurfaceReader && c.decision.Gate == policy.GateToken && c.reader.Email == ""
}
