package main

import (
	"context"
	"time"
)

// placement is where a measurement that may use either database keeps its data.
type placement struct {
	OnPostgres bool          `help:"Use the server of --postgres, and not SQLite."`
	Away       time.Duration `help:"With --on-postgres: the round trip to it, for the server and for commands."`
}

func (p placement) behalf(ctx context.Context, l *lab, s setup) (*target, error) {
	if !p.OnPostgres {
		return l.behalf(ctx, s)
	}
	gateway, err := l.onPostgres(ctx, s, p.Away, 1)
	if err == nil && p.Away > 0 {
		gateway.store.database, err = l.away(ctx, gateway.store.database, p.Away)
	}
	return gateway, err
}
