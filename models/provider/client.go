package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	openai "github.com/sashabaranov/go-openai"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/netguard"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	maxRetries   = 3
	maxRetryWait = 30 * time.Second
	maxStream    = 16 << 20
	maxReply     = 1 << 20
)

// Role says whose a message is.
type Role string

// The roles of Chat Completions.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one message of a conversation.
type Message struct {
	Role   Role   `json:"role"`
	Text   string `json:"text"`
	Calls  []Call `json:"calls,omitempty"`
	CallID string `json:"callId,omitempty"` // that a tool's message answers
}

// Call is a model's request for a tool. Its arguments are whatever text the model wrote.
type Call struct {
	ID        string `json:"id"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

// Client asks one workspace's model.
type Client struct {
	Settings *Settings
	Key      *secrets.Key
	// AllowPrivate is the operator's allow-list, and Patience how long the model may be silent.
	AllowPrivate []netip.Prefix
	Patience     time.Duration
}

// Listener hears of a reply while it is made. Either function may be nil.
type Listener struct {
	Text    func(soFar string)
	Waiting func(time.Duration)
}

var errSilent = errors.New("it sent nothing for too long")

// Complete returns the model's next message. On an error, which is safe to show, the message holds the text that had arrived, and no calls.
func (c Client) Complete(ctx context.Context, history []Message, tools []*policy.Tool, listener Listener) (Message, error) {
	apiKey, err := c.Settings.apiKey(c.Key)
	if err != nil {
		return Message{}, errors.New("the model's key cannot be read: an admin must enter it again")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.Patience, func() { cancel(errSilent) })
	defer silence.Stop()
	transport := netguard.Policy{AllowPrivate: c.AllowPrivate, ByOperator: c.Settings.ByOperator}.Transport()
	defer transport.CloseIdleConnections()
	config := openai.DefaultConfig(apiKey)
	config.EmptyMessagesLimit = maxStream // some providers send comments for as long as their model thinks
	config.BaseURL, config.HTTPClient = c.Settings.BaseURL, retrying{transport, func(wait time.Duration) {
		if silence.Reset(wait + c.Patience); listener.Waiting != nil {
			listener.Waiting(wait)
		}
	}}
	reply := Message{Role: Assistant}
	stream, err := openai.NewClientWithConfig(config).CreateChatCompletionStream(ctx, c.request(history, tools))
	if err == nil {
		defer func() { _ = stream.Close() }()
		err = gather(stream, &reply, func() {
			if silence.Reset(c.Patience); listener.Text != nil {
				listener.Text(reply.Text)
			}
		})
	}
	if err != nil {
		return Message{Role: Assistant, Text: reply.Text}, failureOf(cmp.Or(context.Cause(ctx), err), apiKey)
	}
	return reply, nil
}

type failure struct{ text, unquoted string }

func (f failure) Error() string { return f.text }

func failureOf(err error, apiKey string) error {
	word := func(err error) string { return models.Clip(secrets.LiteralMasker(apiKey).Text(explain(err)), 600) }
	if refusal, ok := errors.AsType[*openai.APIError](err); ok {
		return failure{word(err), word(&openai.APIError{HTTPStatusCode: refusal.HTTPStatusCode, Message: "…"})}
	}
	return errors.New(word(err))
}

// Unquoted is an error's text without the provider's own message.
func Unquoted(err error) string {
	if failed, ok := errors.AsType[failure](err); ok {
		return failed.unquoted
	}
	return err.Error()
}

var wellFormedName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func isObject(text string) bool {
	return jsontext.Value(text).Kind() == '{' && jsontext.Value(text).IsValid()
}

func (c Client) request(history []Message, tools []*policy.Tool) openai.ChatCompletionRequest {
	request := openai.ChatCompletionRequest{Model: c.Settings.Model}
	for _, message := range history {
		sent := openai.ChatCompletionMessage{Role: string(message.Role), Content: message.Text, ToolCallID: message.CallID}
		for _, call := range message.Calls {
			// Some providers refuse a history that holds their model's own broken call, which would end the chat for good.
			if !isObject(call.Arguments) {
				call.Arguments = "{}"
			}
			if !wellFormedName.MatchString(call.Tool) {
				call.Tool = "unknown_tool"
			}
			sent.ToolCalls = append(sent.ToolCalls, openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Tool, Arguments: call.Arguments}})
		}
		request.Messages = append(request.Messages, sent)
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: tool.Name, Description: models.Clip(cmp.Or(tool.Description, tool.Title), 1000), Parameters: tool.Schema.Listed(),
		}})
	}
	return request
}

var (
	errCut     = errors.New("its answer was cut off")
	errTooLong = errors.New("its answer reached the length limit")
)

// endedEarly is a finish reason that does not say that the answer is whole.
type endedEarly string

func (e endedEarly) Error() string { return "its answer ended early: " + string(e) }

// finished is nil for the reasons that servers give for a whole answer.
func finished(reason openai.FinishReason) error {
	switch strings.ToLower(string(reason)) {
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn", "tool_use":
		return nil
	case "length":
		return errTooLong
	}
	return endedEarly(reason)
}

// receive is the stream's Recv, but it also sees an error that comes inside a chunk.
func receive(stream *openai.ChatCompletionStream) ([]openai.ChatCompletionStreamChoice, error) {
	raw, err := stream.RecvRaw()
	if err != nil {
		return nil, err
	}
	var chunk struct {
		Choices []openai.ChatCompletionStreamChoice
		Error   *openai.APIError
	}
	if err = json.Unmarshal(raw, &chunk); err == nil && chunk.Error != nil {
		err = chunk.Error
	}
	return chunk.Choices, err
}

// startsAnother tells calls apart for servers that number them all 0: by id, or else by a name after whole arguments.
func startsAnother(piece openai.ToolCall, last Call) bool {
	if piece.ID != "" {
		return piece.ID != last.ID
	}
	return piece.Function.Name != "" && piece.Function.Arguments != "" && isObject(last.Arguments)
}

// gather joins a stream's pieces. Only a stream that says it has finished counts: half a call must not run.
func gather(stream *openai.ChatCompletionStream, reply *Message, onPiece func()) error {
	byIndex, size := map[int]int{}, 0
	for size < maxReply {
		choices, err := receive(stream)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errCut
		} else if err != nil {
			return err
		}
		for _, choice := range choices {
			text := choice.Delta.Content + choice.Delta.Refusal
			reply.Text, size = reply.Text+text, size+len(text)
			for _, piece := range choice.Delta.ToolCalls {
				index := *cmp.Or(piece.Index, new(0))
				at, started := byIndex[index]
				if !started || startsAnother(piece, reply.Calls[at]) {
					at, byIndex[index] = len(reply.Calls), len(reply.Calls)
					reply.Calls = append(reply.Calls, Call{ID: cmp.Or(piece.ID, models.NewID("call"))})
				}
				call := &reply.Calls[at]
				call.Tool, call.Arguments, size = cmp.Or(call.Tool, piece.Function.Name), call.Arguments+piece.Function.Arguments, size+len(piece.Function.Arguments)+100
			}
			if choice.FinishReason != "" && choice.FinishReason != openai.FinishReasonNull {
				return finished(choice.FinishReason)
			}
		}
		onPiece()
	}
	return errTooLong
}

// explain words a failure without the provider's address.
func explain(err error) string {
	const failed = "the model failed: "
	if refusal, ok := errors.AsType[*openai.APIError](err); ok && refusal.HTTPStatusCode != 0 {
		return fmt.Sprintf("the model's provider answered %d: %s", refusal.HTTPStatusCode, refusal.Message)
	} else if ok {
		return failed + refusal.Message
	}
	if refusal, ok := errors.AsType[*openai.RequestError](err); ok {
		return fmt.Sprintf("the model's provider answered %d %s", refusal.HTTPStatusCode, http.StatusText(refusal.HTTPStatusCode))
	}
	if early, ok := errors.AsType[endedEarly](err); ok {
		return failed + early.Error()
	}
	for _, known := range []error{errCut, errTooLong, errSilent} {
		if errors.Is(err, known) {
			return failed + known.Error()
		}
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return failed + "its provider could not be reached: " + netguard.Explain(err)
	}
	return failed + "its answer is not a Chat Completions stream"
}

// retrying waits out a 429. It follows no redirect, which would carry the key elsewhere.
type retrying struct {
	transport http.RoundTripper
	onWait    func(time.Duration)
}

func (r retrying) Do(request *http.Request) (*http.Response, error) {
	for attempt := 0; ; attempt++ {
		response, err := r.transport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusTooManyRequests || attempt == maxRetries {
			response.Body = http.MaxBytesReader(nil, response.Body, maxStream)
			return response, nil
		}
		_ = response.Body.Close()
		wait := time.Second << attempt
		if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
			wait = min(time.Duration(seconds)*time.Second, maxRetryWait)
		}
		r.onWait(wait)
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(wait):
		}
		request = request.Clone(request.Context())
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}
