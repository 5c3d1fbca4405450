package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

// An answer that is too large to keep must still fail its own call, and no other.
func FuzzAnOutlineKeepsTheID(f *testing.F) {
	f.Add([]byte(`{"id":8,"content":[{"text":"}\"\\","id":9}]}`), uint8(3))
	f.Add([]byte(`"`+strings.Repeat(`\"`, 200)+`"`), uint8(1))
	f.Add([]byte(`["\u0022",[[]],{}]`), uint8(0))
	f.Fuzz(func(t *testing.T, result []byte, split uint8) {
		line := []byte(`{"result":` + string(result) + `,"jsonrpc":"2.0","id":7}`)
		whole, err := parseMessage(line)
		if err != nil || len(line) > maxOutline {
			return
		}
		var o outline
		at := int(split) % len(line)
		o.add(line[:at])
		o.add(line[at:])
		if m := o.message(tooLarge(1)); len(whole.Method) < maxOutlineString/6 && (m == nil || parseID(m.ID) != parseID(whole.ID) || m.Method != whole.Method) {
			t.Fatalf("%q is outlined as %q", line, o.text)
		}
	})
}

func FuzzEventsAreWholeOrOverTheLimit(f *testing.F) {
	f.Add("{\"a\":\n1}", "comment", uint8(200), true)
	f.Add("data: x\n\n", "data: y", uint8(200), false)
	f.Add(strings.Repeat("long", 20), "", uint8(40), false)
	f.Fuzz(func(t *testing.T, data, comment string, limit uint8, crlf bool) {
		if strings.Contains(data, "\r") || strings.ContainsAny(comment, "\r\n") {
			return
		}
		event := ":" + comment + "\nevent: message\ndata: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n"
		if crlf {
			event = strings.ReplaceAll(event, "\n", "\r\n")
		}
		stream := newEventReader(nil, int(limit), new(position), nil)
		stream.lines = bufio.NewReaderSize(strings.NewReader(event+event), 16)
		for range 2 {
			next, err := stream.next()
			if errors.Is(err, errTooLarge) && len(event) > int(limit) {
				return
			}
			if err != nil {
				t.Fatalf("%q was not read: %v", event, err)
			}
			got, err := next.data.Take()
			// The space after "data:" is left in, as JSON ignores it.
			if err != nil || len(got) > int(limit) || !bytes.Equal(got, []byte(" "+strings.ReplaceAll(data, "\n", "\n "))) {
				t.Fatalf("%q was read as %q (%v)", event, got, err)
			}
		}
		if _, err := stream.next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last event: %v", err)
		}
	})
}
