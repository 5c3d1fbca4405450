package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// largeResult says what the server of large results answers with, and how.
type largeResult struct {
	Shape   string `default:"text" enum:"text,rows,dashes" help:"Markdown, rows with their text copy, or only dashes."`
	Framing string `default:"length" enum:"length,chunks,events,stdio" help:"How the server sends it."`
	Escaped bool   `help:"Write all that is not ASCII as escapes, as Python does by default."`
}

func (r largeResult) args(size int) []string {
	return []string{
		"large-server", "--shape", r.Shape, "--framing", r.Framing, "--bytes", strconv.Itoa(size),
		"--escaped=" + strconv.FormatBool(r.Escaped),
	}
}

var words = strings.Fields(`the a of to and in is that for it with as was on be by at this from or an are not which
	request server customer order invoice deploy required release database timeout error retry queue worker report
	shipping address account support ticket review change branch message status because should between after before
	naïve café Zürich 東京 → 2026 404 v1.12.3 18:42 https://example.com/docs/setup config.yaml user_id`)

func sentence(random *rand.Rand, length int) string {
	picked := make([]string, length)
	for i := range picked {
		// The early words are the commonest, as in prose.
		picked[i] = words[min(random.IntN(len(words)), random.IntN(len(words)))]
	}
	return strings.Join(picked, " ")
}

func markdown(random *rand.Rand, size int) string {
	var text strings.Builder
	for text.Len() < size {
		switch random.IntN(20) {
		case 0:
			fmt.Fprintf(&text, "\n## %s\n\n", sentence(random, 4))
		case 1:
			text.WriteString("| Name | Count |\n|------|-------|\n")
			fmt.Fprintf(&text, "| %s | %d |\n", sentence(random, 2), random.IntN(9999))
		case 2, 3, 4:
			fmt.Fprintf(&text, "- %s: \"%s\"\n", sentence(random, 6), sentence(random, 4))
		default:
			fmt.Fprintf(&text, "%s, %s.\n", sentence(random, 8), sentence(random, 7))
		}
	}
	return text.String()
}

func rows(random *rand.Rand, size int) string {
	const row = `{"id":%d,"customer":%s,"email":"user%d@example.com","total":%.2f,"paid":%t,` +
		`"created_at":"2026-%02d-%02dT09:30:00Z","tags":["retail","eu"],"note":%s},`
	text := []byte(`{"rows":[`)
	for id := 1; len(text) < size; id++ {
		text = fmt.Appendf(text, row, id, quote(sentence(random, 2)), random.IntN(99999), random.Float64()*1000,
			id%3 > 0, 1+id%12, 1+id%28, quote(sentence(random, 8)))
	}
	return string(text[:len(text)-1]) + "]}"
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // it is UTF-8
	return quoted
}

// json is a tool's result of about this size, and the same in every process.
func (r largeResult) json(size int) []byte {
	if !r.Escaped {
		return r.unescaped(size)
	}
	var escaped []byte
	for _, character := range string(r.unescaped(size)) {
		if character < utf8.RuneSelf {
			escaped = utf8.AppendRune(escaped, character)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, character)
		}
	}
	return escaped
}

func (r largeResult) unescaped(size int) []byte {
	const content = `{"content":[{"type":"text","text":%s}]%s}`
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It makes sample data.
	switch r.Shape {
	case "rows":
		data := rows(random, size*100/215)
		return fmt.Appendf(nil, content, quote(data), `,"structuredContent":`+data)
	case "dashes":
		return fmt.Appendf(nil, content, quote(strings.Repeat("-", size)), "")
	}
	return fmt.Appendf(nil, content, quote(markdown(random, size*100/102)), "")
}

type largeServerCommand struct {
	largeResult `embed:""`
	Bytes       int
}

// answer is the pieces of the response to a message, or nil if it needs none.
func answer(message, result []byte) net.Buffers {
	var request struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return nil
	}
	key := "result"
	switch request.Method {
	case "tools/call":
	case "tools/list":
		result = []byte(`{"tools":[{"name":"large","annotations":{"readOnlyHint":true},` +
			`"inputSchema":{"type":"object"}}]}`)
	case "initialize":
		result = []byte(`{"protocolVersion":"` + protocol + `","capabilities":{"tools":{}},` +
			`"serverInfo":{"name":"large","version":"1"}}`)
	default:
		key, result = "error", []byte(`{"code":-32601,"message":"method not found"}`)
	}
	return net.Buffers{fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%q:`, request.ID, key), result, []byte("}\n")}
}

func (c *largeServerCommand) Run(ctx context.Context) error {
	result := c.json(c.Bytes)
	if c.Framing == "stdio" {
		lines := bufio.NewScanner(os.Stdin)
		for lines.Scan() {
			pieces := answer(lines.Bytes(), result)
			if _, err := pieces.WriteTo(os.Stdout); err != nil {
				return err
			}
		}
		return lines.Err()
	}
	return serve(ctx, anyPort, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body) // what was cut off gets no answer
		pieces := answer(message, result)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case pieces == nil:
			w.WriteHeader(http.StatusAccepted)
		case c.Framing == "length":
			w.Header().Set("Content-Length", strconv.Itoa(len(pieces[0])+len(pieces[1])+len(pieces[2])))
		case c.Framing == "events":
			w.Header().Set("Content-Type", "text/event-stream")
			pieces = net.Buffers{[]byte("event: message\ndata: "), pieces[0], pieces[1], pieces[2], []byte("\n")}
		}
		_, _ = pieces.WriteTo(w) // the client checks what arrives
	}))
}
