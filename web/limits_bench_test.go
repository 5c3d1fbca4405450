//go:build unix

package web_test

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/upstreamtest"
	. "github.com/behalf-gateway/behalf/web/webtest"
)

// BenchmarkLimit makes the same writes with and without a limit, in turns, and reports the median of what it adds.
// The limit's window already holds half a million calls.
func BenchmarkLimit(b *testing.B) {
	for _, c := range []struct{ clients, members int }{{1, 1}, {16, 1}, {16, 16}} {
		b.Run(fmt.Sprint("clients=", c.clients, ",members=", c.members), func(b *testing.B) {
			free, counted := writersOn(b, c.clients, c.members, false), writersOn(b, c.clients, c.members, true)
			var wall, cpu, base []float64
			for turn := 0; b.Loop(); turn++ {
				var without, with spent
				if turn%2 == 0 {
					without, with = free(), counted()
				} else {
					with, without = counted(), free()
				}
				wall = append(wall, 100*(with.wall.Seconds()/without.wall.Seconds()-1))
				cpu = append(cpu, 100*(with.cpu.Seconds()/without.cpu.Seconds()-1))
				base = append(base, float64(without.wall.Microseconds())/writesInTurn)
			}
			for unit, values := range map[string][]float64{"%-wall": wall, "%-cpu": cpu, "µs/call": base} {
				b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
			}
		})
	}
}

const writesInTurn = 10

type spent struct{ wall, cpu time.Duration }

func processTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// writersOn starts an app with clients that belong to some members, and returns a turn of their writes.
func writersOn(b *testing.B, count, members int, isLimited bool) func() spent {
	app := New(b)
	app.ConnectHTTP("up", upstreamtest.Options{Modern: true})
	app.Apply("plan: unlimited")
	var clients []*Client
	for i := range count {
		name := fmt.Sprint("writer", i%members)
		if i < members {
			app.AddMember(name, "editor")
		}
		clients = append(clients, app.Client(name))
	}
	if isLimited {
		app.Apply("rules: [" + limitOnWrites(models.MaxOverCalls, "1d", "deny") + "]")
		clients[0].Call("up_write", `{}`)
		app.Exec(`WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 500000)
			INSERT INTO counted_calls SELECT counter, i, ends_at, 0 FROM n, (SELECT * FROM counted_calls LIMIT 1) one`)
	}
	return func() spent {
		began, used := time.Now(), processTime(b)
		var group sync.WaitGroup
		for _, client := range clients {
			group.Go(func() {
				for range writesInTurn {
					Equal(b, "a write", client.Call("up_write", `{}`).Code(), "ok")
				}
			})
		}
		group.Wait()
		return spent{time.Since(began), processTime(b) - used}
	}
}
