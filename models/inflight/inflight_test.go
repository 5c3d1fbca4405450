package inflight

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

var quiet = slog.New(slog.DiscardHandler)

func TestASpoolReturnsWhatItWasGiven(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	budgets := map[string]*Budget{
		"no budget": nil, "memory": New(1<<30, t.TempDir(), quiet), "disk": New(8*Small, t.TempDir(), quiet),
		"no disk": New(8*Small, filepath.Join(t.TempDir(), "missing"), quiet),
	}
	for name, budget := range budgets {
		for _, size := range []int{0, 1, Small - 1, Small, Small + 1, 3 * Small, 3*Small + 1, 10*Small + 7} {
			data := make([]byte, size)
			_, _ = source.Read(data)
			spool, split := budget.NewSpool(), random.IntN(size+1)
			_, _ = spool.Write(data[:split])
			if _, err := spool.ReadFrom(iotest.HalfReader(bytes.NewReader(data[split:]))); err != nil {
				t.Fatal(err)
			}
			if size > 4*Small && spool.IsOnDisk() != (name == "disk") {
				t.Errorf("%s: on disk = %v", name, spool.IsOnDisk())
			}
			read, _ := io.ReadAll(spool.Reader())
			taken, err := spool.Take()
			if err != nil || !bytes.Equal(read, data) || !bytes.Equal(taken, data) || spool.Len() != size {
				t.Errorf("%s: %d bytes came back as %d others (%v)", name, size, len(taken), err)
			}
			spool.Close()
			spool.Close()
			if budget != nil && budget.Usage() != (Usage{}) {
				t.Errorf("%s: %+v is left", name, budget.Usage())
			}
		}
	}
}

func TestASpoolsFileSaysNothing(t *testing.T) {
	folder := t.TempDir()
	spool := New(1, folder, quiet).NewSpool()
	_, _ = spool.Write([]byte(strings.Repeat("a secret ", Small)))
	stored, err := io.ReadAll(io.NewSectionReader(spool.file.file, 0, 1<<30))
	if err != nil || len(stored) < 8*Small || bytes.Contains(stored, []byte("secret")) {
		t.Errorf("the file has %d bytes: %.40q (%v)", len(stored), stored, err)
	}
	spool.Close()
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestASpoolOutlivesItsDisk(t *testing.T) {
	spool := New(1, t.TempDir(), quiet).NewSpool()
	defer spool.Close()
	data := []byte(strings.Repeat("0123456789", Small))
	_, _ = spool.Write(data[:3*Small])
	// From here on every write fails, as on a full disk.
	written, err := io.ReadAll(io.NewSectionReader(spool.file.file, 0, 1<<30))
	path := filepath.Join(t.TempDir(), "read-only")
	if err = errors.Join(err, spool.file.file.Close(), os.WriteFile(path, written, 0o600)); err != nil {
		t.Fatal(err)
	}
	if spool.file.file, err = os.Open(path); err != nil {
		t.Fatal(err)
	}
	_, _ = spool.Write(data[3*Small:])
	if got, err := spool.Take(); err != nil || !bytes.Equal(got, data) || !spool.hasNoDisk {
		t.Errorf("%d bytes came back (%v)", len(got), err)
	}
}

func TestResultsWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const megabyte = 1 << 20
		budget := New(32*megabyte, "", quiet) // 12 for large results, of which 6 for each user
		type result struct {
			*Room
			taken chan error
		}
		start := func(ctx context.Context, user string, size int) result {
			r := result{budget.RoomFor(user), make(chan error, 1)}
			go func() { r.taken <- r.Take(ctx, size) }()
			synctest.Wait()
			return r
		}
		expect := func(what string, r result, hasRoom bool) result {
			t.Helper()
			if synctest.Wait(); (len(r.taken) > 0) != hasRoom {
				t.Fatalf("%s: has room = %v", what, !hasRoom)
			}
			return r
		}
		ctx := t.Context()
		first := expect("the first", start(ctx, "ana", 5*megabyte), true)
		second := expect("past a user's half", start(ctx, "ana", 2*megabyte), false)
		huge := expect("another user's, larger than the budget", start(ctx, "ben", 100*megabyte), true)
		leaving, leave := context.WithCancelCause(ctx)
		left := expect("past the whole", start(leaving, "cy", 6*megabyte), false)
		last := expect("behind that", start(ctx, "di", 2*megabyte), false)
		expect("a modest one", start(ctx, "ana", megabyte), true).Release()
		expect("a small one", start(ctx, "ana", Small), true)
		if usage := budget.Usage(); usage != (Usage{InMemory: 105 * megabyte, Waiting: 3}) {
			t.Errorf("usage = %+v", usage)
		}

		why := errors.New("access ended")
		leave(why)
		if err := <-left.taken; !errors.Is(err, why) {
			t.Errorf("the one that left got %v", err)
		}
		first.Release()
		expect("the second", second, true).Release()
		expect("the last", last, true).Release()
		huge.Release()
		if usage := budget.Usage(); usage != (Usage{}) {
			t.Errorf("%+v is left", usage)
		}
	})
}
