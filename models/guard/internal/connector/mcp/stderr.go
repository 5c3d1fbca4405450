package mcp

import "sync"

const (
	stderrShown = 4 << 10
	// stderrKept leaves room for a long secret that has only partly arrived.
	stderrKept = 32 << 10
)

// stderrTail keeps the end of a process's stderr. It masks before every cut, so that no cut leaves
// half a secret behind.
type stderrTail struct {
	mask func(string) string

	mu   sync.Mutex
	text []byte
}

func (t *stderrTail) Write(chunk []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, chunk...)
	if len(t.text) > 2*stderrKept {
		t.text = append(t.text[:0], lastBytes(t.mask(string(t.text)), stderrKept)...)
	}
	return len(chunk), nil
}

func (t *stderrTail) unmasked() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

func (t *stderrTail) String() string { return printable(lastBytes(t.mask(t.unmasked()), stderrShown)) }

// cause searches all that is kept, since a stack may be longer than what is shown.
func (t *stderrTail) cause() string { return exitCause(printable(t.mask(t.unmasked()))) }

func lastBytes(text string, n int) string { return text[max(0, len(text)-n):] }
