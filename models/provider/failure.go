package provider

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	maxErrorBody  = 64 << 10
	maxErrorDepth = 8
)

// badAnswer says what was wrong with an answer that the provider did not refuse.
type badAnswer string

func (b badAnswer) Error() string { return "the model failed: " + string(b) }

const (
	errCut        badAnswer = "its answer was cut off"
	errTooLong    badAnswer = "its answer reached the length limit"
	errNotAStream badAnswer = "its answer is not a Chat Completions stream"
	errSilent     badAnswer = "it sent nothing for too long"
	errSlow       badAnswer = "its answer took too long"
)

// refusal is a provider's own error.
type refusal struct {
	status     int // 0 if it came within a stream
	message    string
	isPassing  bool // the same request may well work later
	retryAfter string
}

func (r refusal) Error() string {
	switch {
	case r.status == 0:
		return "the model failed: " + cmp.Or(r.message, "its provider gave no reason")
	case r.message == "":
		return strings.TrimSpace(fmt.Sprintf("the model's provider answered %d %s", r.status, http.StatusText(r.status)))
	}
	return fmt.Sprintf("the model's provider answered %d: %s", r.status, r.message)
}

func refusalOf(response *http.Response) refusal {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough without it
	refused := refusal{
		status: response.StatusCode, message: messageIn(body),
		isPassing: isPassingStatus(response.StatusCode), retryAfter: response.Header.Get("Retry-After"),
	}
	text := strings.TrimSpace(string(body))
	if isPlain := text != "" && !strings.ContainsAny(text[:1], `<{["`); isPlain {
		refused.message = text
	}
	return refused
}

// isPassingStatus includes Anthropic's 529, and the 520s of a CDN that cannot reach the provider.
func isPassingStatus(status int) bool {
	switch status {
	case 408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529:
		return true
	}
	return false
}

var passingWords = regexp.MustCompile(`(?i)overloaded|unavailable|rate.limit|server.error|"api_error"`)

// refusalInStream reads an error that came after the status 200. Its own code, or else its words, say if it may pass.
func refusalInStream(body jsontext.Value) refusal {
	refused := refusal{message: messageIn(body), isPassing: passingWords.Match(body)}
	rawjson.Replace(body, func(key string, token jsontext.Value) jsontext.Value {
		if status, err := strconv.Atoi(rawjson.Plain(token)); key == "code" && err == nil && http.StatusText(status) != "" {
			refused.isPassing = isPassingStatus(status)
		}
		return nil
	})
	return refused
}

// messageIn finds the words in an error's JSON, whichever way its server nests them.
func messageIn(body jsontext.Value) string {
	if rawjson.CheckSyntax(body, maxErrorDepth) != nil {
		return ""
	}
	if body.Kind() == '"' {
		return rawjson.Plain(bytes.TrimSpace(body))
	}
	var messages []string
	for _, element := range rawjson.Elements(body) {
		if message := messageIn(element); message != "" {
			messages = append(messages, message)
		}
	}
	object, err := rawjson.ParseObject(body)
	if err != nil {
		return strings.Join(messages, "; ")
	}
	for _, key := range []string{"message", "error", "errors", "detail", "msg", "title"} {
		if message := messageIn(object.Get(key)); message != "" {
			return withContext(message, object)
		}
	}
	return ""
}

// withContext adds the place that FastAPI names, or the upstream's words that OpenRouter passes on.
func withContext(message string, object rawjson.Object) string {
	if place := rawjson.Elements(object.Get("loc")); len(place) > 0 {
		return rawjson.Plain(place[len(place)-1]) + ": " + message
	}
	if raw := object.Object("metadata").Text("raw"); raw != "" {
		return message + ": " + cmp.Or(messageIn(jsontext.Value(raw)), raw)
	}
	return message
}

// unreachable is a request that got no answer. It words that without the provider's address.
type unreachable struct{ cause error }

func (u unreachable) Error() string {
	return "the model failed: its provider could not be reached: " + netguard.Explain(u.cause)
}

// wasDropped is false for a connection that was never made, which is more likely a wrong address than bad luck.
func (u unreachable) wasDropped() bool {
	for _, dropped := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(u.cause, dropped) {
			return true
		}
	}
	return droppedHTTP2.MatchString(u.cause.Error())
}

// droppedHTTP2 matches the errors of net/http's HTTP/2, whose types are not exported.
var droppedHTTP2 = regexp.MustCompile(`^stream error: |^http2: .*(GOAWAY|connection lost)`)

// mayPass reports whether an error is worth sending the same request again.
func mayPass(err error) bool {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.isPassing
	}
	if failed, ok := errors.AsType[unreachable](err); ok {
		return failed.wasDropped()
	}
	return errors.Is(err, errCut)
}

// failure is an error as it may be shown: short, and without the key.
type failure struct {
	text  string
	cause error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.cause }

func failureOf(err error, apiKey string) error {
	text := models.Storable(secrets.LiteralMasker(apiKey).Text(err.Error()))
	return failure{models.Clip(strings.Join(strings.Fields(text), " "), 600), err}
}

// Unquoted is an error's text without the provider's own message.
func Unquoted(err error) string {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refusal{status: refused.status, message: "…"}.Error()
	}
	return err.Error()
}
