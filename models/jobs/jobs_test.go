package jobs

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func captureLog(t *testing.T) *bytes.Buffer {
	var log bytes.Buffer
	previous := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { slog.SetDefault(previous) })
	return &log
}

func TestTry(t *testing.T) {
	for name, test := range map[string]struct {
		work   func() error
		want   error
		logged bool
	}{
		"success": {work: func() error { return nil }},
		"error":   {work: func() error { return io.EOF }, want: io.EOF},
		"panic":   {work: func() error { panic("the cause") }, want: ErrPanicked, logged: true},
	} {
		t.Run(name, func(t *testing.T) {
			log := captureLog(t)
			if err := Try(test.work); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			logged := strings.Contains(log.String(), "the cause") && strings.Contains(log.String(), "jobs_test.go")
			if logged != test.logged {
				t.Errorf("the log holds %q", log)
			}
		})
	}
}

func TestAGroupOutlivesAPanic(t *testing.T) {
	log := captureLog(t)
	var group Group
	ran := false
	group.Go(func() { panic("the cause") })
	group.Go(func() { ran = true })
	group.Wait()
	if !ran || !strings.Contains(log.String(), "the cause") {
		t.Errorf("ran: %v; the log holds %q", ran, log)
	}
}
