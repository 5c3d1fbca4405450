package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/guard/internal/sandbox"
)

// fault classifies a failure by what the pool does about it.
type fault int

const (
	faultRequest     fault = iota // concerns this request alone
	faultUnavailable              // the upstream turns the gateway away
	faultUnreachable              // no process or network connection could be had
	faultBroken                   // a network connection broke; the session may live on
	faultExited                   // the process is gone
	faultSessionLost              // the upstream no longer knows the session or dialect
)

// failure is a connector.Error before masking. It may be shared, so it is not changed once returned.
type failure struct {
	fault        fault
	summary      string // our own words, safe for an agent
	quote        string // the upstream's words, shown to an agent once scrubbed
	askedURI     string // which the agent knows, so that a quote may keep it
	detail       string
	said         string // the gist of a body that is not MCP, for managers
	status       int    // of HTTP, if the summary is of a JSON-RPC error
	mayHaveRun   bool
	unauthorized bool
	maySpeakSSE  bool // a server that has only HTTP+SSE might fail so
	cause        error
	answer       *rpcError       // if the upstream answered with a JSON-RPC error
	lacking      jsontext.Value  // the client capabilities that the upstream requires
	denial       *sandbox.Denial // that explains it
}

var errStopped = errors.New("the connection was stopped")

type timeoutError struct {
	what  string
	limit time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("the upstream did not %s within the time limit of %s", e.what, e.limit)
}

// interrupted explains why ctx ended.
func interrupted(ctx context.Context, mayHaveRun bool) *failure {
	cause := context.Cause(ctx)
	if _, timedOut := errors.AsType[timeoutError](cause); timedOut || errors.Is(cause, errStopped) {
		return &failure{summary: cause.Error(), mayHaveRun: mayHaveRun}
	}
	return &failure{summary: "the call was cancelled", mayHaveRun: mayHaveRun, cause: cause}
}

func tooLarge(limit int) *failure {
	return &failure{summary: fmt.Sprintf("the result is larger than the limit of %d bytes", limit), mayHaveRun: true}
}

const notJSONRPC = "it cannot be read as JSON-RPC: see the server's log"

func malformed(detail string) *failure {
	return &failure{summary: "the upstream's answer is not valid MCP", detail: detail, mayHaveRun: true}
}

const maxErrorText = 2000

// present masks first and shortens last: a secret cut in two would no longer be recognised.
func (t Target) present(f *failure) *connector.Error {
	message, detail := f.summary, f.summary
	if f.quote != "" {
		message += ": " + t.withoutAddressBut(f.askedURI, t.mask(f.quote))
		detail += ": " + f.quote
	}
	if f.detail != "" {
		detail += ": " + f.detail
	}
	detail = shorten(t.mask(detail + t.quoteSaid(f)))
	if f.denial != nil {
		detail += "\n" + shorten(t.mask(f.denial.String()))
	}
	summary := f.summary
	if f.status != 0 {
		summary += fmt.Sprintf(", under HTTP status %d", f.status)
	}
	err := &connector.Error{
		Message: shorten(message), Summary: shorten(summary), Detail: detail,
		MayHaveRun: f.mayHaveRun, Unauthorized: f.unauthorized, Cause: f.cause,
	}
	if f.answer != nil {
		err.RPCCode, err.RPCData = f.answer.Code, f.answer.Data
	}
	return err
}

const maxSaid = 200

func (t Target) quoteSaid(f *failure) string {
	if f.said == "" {
		return ""
	}
	oneLine := strings.Join(strings.Fields(t.mask(f.said)), " ")
	return ". It said: " + models.Clip(oneLine, maxSaid)
}

func shorten(text string) string {
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "…"
	}
	return printable(text)
}

// printable makes text safe to store: databases refuse NUL and invalid UTF-8.
func printable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}

var anyAddress = regexp.MustCompile(`(?i)\b[a-z][a-z0-9+.-]*://[^\s"'<>]+` +
	`|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\](:\d+)?`)

func (t Target) withoutAddressBut(known, text string) string {
	if known == "" {
		return t.withoutAddress(text)
	}
	parts := strings.Split(text, known)
	for i, part := range parts {
		parts[i] = t.withoutAddress(part)
	}
	return strings.Join(parts, known)
}

// withoutAddress removes URLs, IP addresses, and the target's own host, command and paths.
func (t Target) withoutAddress(text string) string {
	const removed = "[address]"
	text = anyAddress.ReplaceAllString(text, removed)
	var parts []string
	if u, err := url.Parse(t.URL); err == nil {
		parts = append(parts, u.Host, u.Hostname(), u.Path, u.RawQuery)
	}
	for i, word := range t.Command {
		if i == 0 || strings.ContainsAny(word, `/\`) {
			parts = append(parts, word, word[strings.LastIndexByte(word, '=')+1:])
		}
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) < 2 {
			continue
		}
		// Whole words only, or a host named "db" would be cut out of "feedback".
		if word, err := regexp.Compile(`(?i)(^|\W)` + regexp.QuoteMeta(part) + `(\b|\W|$)`); err == nil {
			text = word.ReplaceAllString(text, "${1}"+removed+"${2}")
		}
	}
	return text
}
