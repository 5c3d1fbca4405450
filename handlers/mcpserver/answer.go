package mcpserver

import (
	"bytes"
	"net/http"
	"slices"
	"time"
)

// slowestDownload, in bytes a second, is the pace at which a large reply earns the time that it takes.
const slowestDownload = 128 << 10

// answer writes the last message, which comes in pieces so that a large one is not copied.
// If the response has begun, its status stays 200.
func (e *exchange) answer(status int, message ...[]byte) {
	if !e.endEvents() {
		e.response.Header().Set("Content-Type", "application/json")
		e.response.WriteHeader(status)
	}
	isEvent := e.begunAs == eventStream
	if isEvent {
		e.write([]byte(eventStart))
	}
	for _, piece := range message {
		if isEvent {
			piece = oneLine(piece)
		}
		e.write(piece)
	}
	if isEvent {
		e.write([]byte(eventEnd))
	}
}

// write ignores a failure: the client has left, or is given up on, and the server then closes the connection.
func (e *exchange) write(data []byte) {
	if e.pace == nil {
		_, _ = e.response.Write(data)
		return
	}
	control := http.NewResponseController(e.response)
	for part := range slices.Chunk(data, 2*slowestDownload) {
		start := time.Now()
		// Not every writer has deadlines. The server lifts one before the connection's next request.
		_ = control.SetWriteDeadline(start.Add(e.pace.left))
		if _, err := e.response.Write(part); err != nil {
			return
		}
		earned := time.Duration(len(part)) * time.Second / slowestDownload
		e.pace.left = min(e.pace.left+earned-time.Since(start), e.pace.most)
	}
}

// pace is the time that a client has left to read a reply whose memory other calls may be waiting for.
type pace struct{ left, most time.Duration }

// oneLine keeps JSON within an event. There a raw line break would end the data, and in JSON it is only whitespace.
func oneLine(text []byte) []byte {
	if bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\n"), nil), []byte("\r"), nil)
}
