package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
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
		return Message{Role: Assistant, Text: reply.Text}, errors.New(models.Clip(secrets.LiteralMasker(apiKey).Text(explain(cmp.Or(context.Cause(ctx), err))), 600))
	}
	return reply, nil
}

func (c Client) request(history []Message, tools []*policy.Tool) openai.ChatCompletionRequest {
	request := openai.ChatCompletionRequest{Model: c.Settings.Model}
	for _, message := range history {
		sent := openai.ChatCompletionMessage{Role: string(message.Role), Content: message.Text, ToolCallID: message.CallID}
		for _, call := range message.Calls {
			if !jsontext.Value(call.Arguments).IsValid() {
				call.Arguments = "{}" // some providers refuse a history that holds their model's own broken JSON
			}
			sent.ToolCalls = append(sent.ToolCalls, openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Tool, Arguments: call.Arguments}})
		}
		request.Messages = append(request.Messages, sent)
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: tool.Name, Description: models.Clip(cmp.Or(tool.Description, tool.Title), 1000), Parameters: tool.Schema.JSON,
		}})
	}
	return request
}

var (
	errCut     = errors.New("its answer was cut off")
	errTooLong = errors.New("its answer reached the length limit")
)

// gather joins a stream's pieces. Only a stream that says it has finished counts: half a call must not run.
func gather(stream *openai.ChatCompletionStream, reply *Message, onPiece func()) error {
	byIndex, size := map[int]int{}, 0
	for size < maxReply {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errCut
		} else if err != nil {
			return err
		}
		for _, choice := range chunk.Choices {
			reply.Text, size = reply.Text+choice.Delta.Content, size+len(choice.Delta.Content)
			for _, piece := range choice.Delta.ToolCalls {
				index := *cmp.Or(piece.Index, new(0))
				at, started := byIndex[index]
				// Some servers number every call 0, and tell them apart by id alone.
				if !started || piece.ID != "" && piece.ID != reply.Calls[at].ID {
					at, byIndex[index] = len(reply.Calls), len(reply.Calls)
					reply.Calls = append(reply.Calls, Call{ID: cmp.Or(piece.ID, models.NewID("call"))})
				}
				call := &reply.Calls[at]
				call.Tool, call.Arguments, size = cmp.Or(call.Tool, piece.Function.Name), call.Arguments+piece.Function.Arguments, size+len(piece.Function.Arguments)+100
			}
			switch choice.FinishReason {
			case "", openai.FinishReasonNull:
			case openai.FinishReasonLength:
				return errTooLong
			default:
				return nil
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
	for _, known := range []error{errCut, errTooLong, errSilent, netguard.ErrPrivate, netguard.ErrForbidden} {
		if errors.Is(err, known) {
			return failed + known.Error()
		}
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return failed + "its provider could not be reached"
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
