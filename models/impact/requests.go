package impact

import (
	"fmt"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// requestFacts says how access is requested where that changes, and what requests still give to those who lose a line.
func (c *comparison) requestFacts() (facts []Fact) {
	for _, connection := range c.after.Connections {
		old := c.before.ConnectionByID(connection.ID)
		if old == nil {
			continue
		}
		name := c.reader.connection(connection)
		if old.Requests != connection.Requests {
			facts = append(facts, c.termsFact(connection, name))
		}
		had, has := old.Access.Lines(), connection.Access.Lines()
		for _, entry := range connection.Access.Requested() {
			if !has[entry.Subject].Level.Includes(had[entry.Subject].Level) {
				const keeps = "%s keeps %s on %s until %s, which a request gave. Revoke that on the connection's page."
				facts = append(facts, Fact{Text: fmt.Sprintf(keeps, entry.Subject, entry.Level, name, models.FormatEnd(entry.EndsAt))})
			}
		}
	}
	return facts
}

func (c *comparison) termsFact(connection *policy.Connection, name string) Fact {
	if connection.Requests.Off {
		return Fact{Text: "Access to " + name + " can no longer be requested. What requests have given stays until its end."}
	}
	need := connection.RequestNeed(models.LevelEdit, c.after.Roles)
	var able []string
	for _, member := range c.trial.After.Approvers(need, "", c.now) {
		able = append(able, member.User.Email)
	}
	const terms = "Access to %s can be requested for up to %s. A request for edit needs %s; %s could approve it."
	longest := models.LengthInWords(connection.Requests.Longest())
	text := fmt.Sprintf(terms, name, longest, policy.WhoAndHow(need), models.Plural(len(able), "member"))
	return Fact{Text: text, Names: c.reader.members(able)}
}
