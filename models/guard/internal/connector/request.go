package connector

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

// Request is a call that the gates have allowed, and whose intent is on record.
type Request struct {
	Tool      *policy.Tool
	Arguments jsontext.Value
	Origin    Origin
	// Method is one that the tool's kind takes. A resource's URI is the argument "uri".
	Method models.Method
	// Completing is the argument that a completion is for.
	Completing string
	Subscriber Subscriber
	// Shown is the Stamp of the exact preview on whose strength the call runs, if there was one.
	Shown string
	// Traceparent is the run's span in W3C's form, which needs no escaping. It is empty if traces are off.
	Traceparent string

	// OnProgress runs on the caller's goroutine. It may be nil.
	OnProgress func(Progress)
	// OnReset hears why the member's earlier process or session is gone. If it is nil, their next call hears instead.
	OnReset func(why string)
	Relay   Relay
}

// SetTraceparent adds the header, unless the connection or an argument that the gates have passed sets it.
func SetTraceparent(header http.Header, traceparent string) {
	if traceparent != "" && header.Get("Traceparent") == "" {
		header.Set("Traceparent", traceparent)
	}
}

// Subscriber follows a resource after its call has returned.
type Subscriber struct {
	// Context ends the subscription.
	Context context.Context
	// OnUpdate hears that the resource changed. OnEnd hears once that an agreed subscription is over. Neither may block.
	OnUpdate, OnEnd func()
}

// Origin is for whom a call is made.
type Origin struct {
	Ref         string // of the call
	WorkspaceID string
	UserID      string
	Email       string
	Surface     models.Surface
	Client      string
	GrantID     string
	SessionID   string
	Reader      models.Reader // on reader, in place of UserID
}

// Progress is a tool's report on a running call.
type Progress struct {
	Progress, Total float64
	Message         string
}

// Relay is what a call's caller can be asked and told. The zero value declines every request.
type Relay struct {
	// Caller tells apart the clients that share a personal process.
	Caller string
	// Capabilities is the JSON object that a modern upstream is told of the caller. It may be nil.
	Capabilities jsontext.Value
	// Rounds has Call return an input_required result. The retry then sets Responses and State.
	Rounds           bool
	Responses, State jsontext.Value
	// Ask puts a request to the caller while the call runs. It must return when ctx ends,
	// and may run several times at once, but never after Call has returned. It may be nil.
	Ask func(ctx context.Context, method string, params jsontext.Value) Answer
	// OnLog gets the params of the call's log notifications, as OnProgress does. LogLevel is the least that it wants.
	OnLog    func(params jsontext.Value)
	LogLevel string
	// OnLacking gets the capabilities for want of which a modern upstream refused the call. It may be nil.
	OnLacking func(required jsontext.Value)
}

// Answer is a caller's JSON-RPC result or error. With neither, the request is declined.
type Answer struct{ Result, Error jsontext.Value }
