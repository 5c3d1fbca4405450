package upstreamtest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	readHints  = `,"annotations":{"readOnlyHint":true}`
	writeHints = `,"annotations":{"readOnlyHint":false,"destructiveHint":false}`
)

var standardTools = []string{
	tool("echo", "Returns its arguments.", readHints),
	tool("write", "Pretends to write.", writeHints),
	tool("wipe", "Pretends to destroy.", ""),
	tool("big", "Returns a text of the given size.", readHints),
	tool("wait", "Sleeps.", readHints),
	tool("slow_write", "Pretends to write, slowly.", writeHints),
	tool("fail", "Always fails.", readHints+`,"outputSchema":{"type":"object","properties":{"ok":{"type":"boolean"}},"required":["ok"]}`),
	tool("env", "Returns its environment or the request's headers.", readHints),
	tool("crash", "Dies without answering.", writeHints),
}

func tool(name, description, rest string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object"}%s}`, name, description, rest)
}

func textContent(text string) string {
	return `"content":[{"type":"text","text":` + quote(text) + `}]`
}

func callTool(ctx context.Context, r *request, p peer) string {
	arguments := cmp.Or(string(r.Params.Arguments), "{}")
	var amounts struct {
		Bytes      uint32 `json:"bytes"`
		Ms         uint32 `json:"ms"`
		ProgressMs uint32 `json:"progressMs"`
	}
	badAmounts := json.Unmarshal([]byte(arguments), &amounts, lenient)

	switch r.Params.Name {
	case "big":
		if badAmounts != nil {
			return r.error(codeInvalidParams, "bytes must be a whole number")
		}
		return r.result(textContent(strings.Repeat("x", int(amounts.Bytes))))
	case "wait", "slow_write":
		if badAmounts != nil {
			return r.error(codeInvalidParams, "ms and progressMs must be whole numbers")
		}
		if !sleep(ctx, r, p, amounts.Ms, amounts.ProgressMs) {
			p.recordCancel()
			return ""
		}
	case "fail":
		return r.result(textContent("it failed") + `,"isError":true`)
	case "env":
		return r.result(textContent(p.environment()))
	case "crash":
		p.crash()
		return ""
	}
	return r.result(textContent(arguments) + `,"structuredContent":` + arguments)
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, r *request, p peer, ms, progressMs uint32) bool {
	done := time.After(time.Duration(ms) * time.Millisecond)
	token := r.Params.Meta.ProgressToken
	var ticks <-chan time.Time
	if len(token) > 0 {
		ticks = time.Tick(time.Duration(progressMs) * time.Millisecond) // nil for zero
	}
	for elapsed := progressMs; ; elapsed += progressMs {
		select {
		case <-done:
			return true
		case <-ctx.Done():
			return false
		case <-ticks:
			p.notify(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress",`+
				`"params":{"progressToken":%s,"progress":%d,"total":%d,"message":"waiting"}}`, token, elapsed, ms))
		}
	}
}
