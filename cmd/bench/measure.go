package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
)

type operation func(*client, context.Context) error

// turn is one target's figures over one stretch of load.
type turn struct {
	rate    float64 // operations a second
	cpu     float64 // the target's microseconds an operation
	latency float64 // the median, in milliseconds
}

// load keeps every client busy for a time.
func (t *target) load(ctx context.Context, length time.Duration, do operation) (turn, error) {
	times := make([][]float64, len(t.clients))
	group, ctx := errgroup.WithContext(ctx)
	start, cpu := time.Now(), t.cpuTime()
	for i, c := range t.clients {
		group.Go(func() (err error) {
			for began := time.Now(); err == nil && began.Sub(start) < length; began = time.Now() {
				err = do(c, ctx)
				times[i] = append(times[i], time.Since(began).Seconds()*1000)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return turn{}, err
	}
	took, all := time.Since(start), slices.Concat(times...)
	t.settle()
	return turn{float64(len(all)) / took.Seconds(), float64((t.cpuTime() - cpu).Microseconds()) / float64(len(all)), median(all)}, nil
}

// settle waits for the work that a gateway does after its replies, such as sealing and indexing. That is its cost, and not the next target's.
func (t *target) settle() {
	const look, quiet = 1100 * time.Millisecond, 50 * time.Millisecond
	for tries := 0; t.store != nil && tries < 30; tries++ {
		before := t.cpuTime()
		if time.Sleep(look); t.cpuTime()-before <= quiet {
			return
		}
	}
}

// compare gives the targets turns, after one to warm up, and prints each against the first.
func (l *lab) compare(ctx context.Context, do operation, targets ...*target) error {
	turns := make([][]turn, len(targets))
	for round := range l.Rounds + 1 {
		for i, t := range targets {
			if t.clients == nil {
				if err := t.connect(ctx, l.Clients); err != nil {
					return err
				}
			}
			figures, err := t.load(ctx, l.Turn, do)
			if err != nil {
				return err
			} else if round > 0 {
				turns[i] = append(turns[i], figures)
			}
		}
	}
	report(targets, turns)
	for _, t := range targets {
		if t.store != nil && t.answered.Load() > 0 {
			if err := t.checkTrail(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func report(targets []*target, turns [][]turn) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	text := "\ta second\tshare (least-most)\tmedian time\tratio\tCPU each\tratio\tpeak memory\n"
	for i, t := range targets {
		// A ratio is taken within a round, where both met the same noise.
		figure := func(of func(turn) float64) (value float64, ratios []float64) {
			var values []float64
			for round, own := range turns[i] {
				values, ratios = append(values, of(own)), append(ratios, of(own)/of(turns[0][round]))
			}
			return median(values), ratios
		}
		rate, shares := figure(func(t turn) float64 { return t.rate })
		latency, slower := figure(func(t turn) float64 { return t.latency })
		text += fmt.Sprintf("%s\t%.0f\t%.2f (%.2f-%.2f)\t%.2f ms\t%.2f×", t.name, rate, median(shares), slices.Min(shares), slices.Max(shares), latency, median(slower))
		if cpu, costlier := figure(func(t turn) float64 { return t.cpu }); cpu > 0 {
			text += fmt.Sprintf("\t%.0f µs\t%.2f×\t%.0f MB", cpu, median(costlier), t.memory("VmHWM"))
		}
		text += "\n"
	}
	_, _ = io.WriteString(table, text) // to the terminal
	_ = table.Flush()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// cpuTime and memory are read from /proc. They are zero where there is none.
func (t *target) cpuTime() (total time.Duration) {
	const tick, user, system = 10 * time.Millisecond, 11, 12
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", t.pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > system {
		for _, field := range fields[user : system+1] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	for _, replica := range t.replicas {
		total += replica.cpuTime()
	}
	return total
}

func (t *target) memory(field string) (megabytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.pid))
	_, after, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(after, &megabytes)
	return megabytes * 1024 / 1e6
}
