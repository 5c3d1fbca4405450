package registry

import (
	"context"
	"testing"

	"github.com/behalf-gateway/behalf/migrations"
	"github.com/behalf-gateway/behalf/models"
)

// A new spelling of the same address would count as a move, which erases the members' accounts.
func TestAnUpgradeRespellsOnlyASocketWithAnAtSign(t *testing.T) {
	const escapeSockets = 19
	run(t, "upgrade", func(t *testing.T, f fixture) {
		specs := []ConnectionSpec{
			{Name: "socket", Kind: "sql", Credentials: Credentials{DSN: "postgres://app:pw@%2Frun%2Fpg%4015/shop"}},
			{Name: "file", Kind: "sql", Credentials: Credentials{DSN: "sqlite:/srv/shop@2.db"}},
			{Name: "web", URL: "https://files.example.com/@team/mcp"},
		}
		for _, spec := range specs {
			f.Change(f.save(spec))
		}
		scripts, err := migrations.Scripts(migrations.SQLite)
		must(t, err)
		f.Write(func(ctx context.Context, q models.Querier) error {
			const storedEarlier = "UPDATE connections SET url = 'postgres://%2Frun%2Fpg@15:5432/shop' WHERE name = 'socket';"
			_, err := q.ExecContext(ctx, storedEarlier+scripts[escapeSockets-1])
			return err
		})
		for _, spec := range specs {
			f.Unchanged("saving "+spec.Name+" again", func() { f.Change(f.save(spec)) })
		}
	})
}
