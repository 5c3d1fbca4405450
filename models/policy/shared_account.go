package policy

import "github.com/behalf-gateway/behalf/models"

// AccountFor returns the stored account with which a member's calls are made, or nil.
func (c *Connection) AccountFor(userID string) *models.PersonalCredential {
	if c.Identity.Mode != models.IdentitySharedOAuth {
		return c.Accounts[userID]
	}
	for _, account := range c.Accounts {
		return account // the only one, under whoever signed in
	}
	return nil
}

// LacksSharedAccount reports whether calls wait for someone to sign in to the account that all members use.
func (c *Connection) LacksSharedAccount() bool {
	return c.Identity.Mode == models.IdentitySharedOAuth && !c.AccountFor("").IsUsable()
}

// SharedAccountProblem says why a shared account cannot be used.
func SharedAccountProblem(connection string, isRejected bool) string {
	if isRejected {
		return "The shared account of " + connection + " is no longer accepted."
	}
	return "Nobody has signed in to the shared account of " + connection + "."
}

// SharedAccountAdvice follows that problem for an agent.
const SharedAccountAdvice = " Ask your user to give the url to an admin, who can sign in there. Then call again."
