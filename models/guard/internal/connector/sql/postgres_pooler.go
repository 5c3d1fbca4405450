package sql

// A pooler lends its connection to the server for one transaction, so closing ours ends no session.
// Two things keep a call's state from the next. It is reset before the transaction lets the session go.
// And the call leaves with an empty transaction open, upon which PgBouncer closes the session, with
// whatever no statement can reset, such as an extension's own connections.

// resetLasting undoes what a rollback does not.
const resetLasting = `SELECT pg_catalog.pg_advisory_unlock_all(); DEALLOCATE ALL; DISCARD SEQUENCES`

// pooledCommit resets first, since a commit that fails lets the session go at once.
// Deferred triggers run before that, under the statement's settings.
const pooledCommit = `SET CONSTRAINTS ALL IMMEDIATE; CLOSE ALL; UNLISTEN *; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE;
RESET ALL; DISCARD TEMP; ` + resetLasting + `; COMMIT AND CHAIN`

const pooledRollback = `ROLLBACK AND CHAIN; ` + resetLasting

// ending is the SQL that ends a call's transaction.
type ending struct{ commit, rollback string }

func (p *postgresSession) ending() ending {
	if p.pooled {
		return ending{pooledCommit, pooledRollback}
	}
	return ending{"COMMIT", "ROLLBACK"}
}
