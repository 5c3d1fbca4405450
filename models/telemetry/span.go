package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/behalf-gateway/behalf/models"
)

// Stage is a part of a call, and the name of its span.
type Stage string

// The stages, in their order.
const (
	Decide        Stage = "decide"
	RecordIntent  Stage = "record intent"
	Run           Stage = "run"
	Filter        Stage = "filter"
	RecordOutcome Stage = "record outcome"
)

// The attributes that spans and log records share.
const (
	refKey       = "behalf.ref"
	workspaceKey = "behalf.workspace.id"
	statusKey    = "behalf.status"
)

const errorKey = "error.type"

// Span is one call's span, and the stage that it is in. A nil one does nothing.
type Span struct {
	tracer *Tracer
	ctx    context.Context // holds call
	call   trace.Span
	stage  trace.Span // nil between stages
}

// Begin starts a call's span. isRequest says that a client waits for it. Calls under the new context are its children.
func (t *Tracer) Begin(ctx context.Context, isRequest bool) (context.Context, *Span) {
	if t == nil {
		return ctx, nil
	}
	var options []trace.SpanStartOption
	if isRequest {
		options = append(options, trace.WithSpanKind(trace.SpanKindServer))
		if transport, ok := ctx.Value(transportKey{}).(trace.SpanContext); ok {
			options = append(options, trace.WithLinks(trace.Link{SpanContext: transport}))
		}
	}
	ctx, call := t.tracer.Start(ctx, "call", options...) // End names it
	return ctx, &Span{tracer: t, ctx: ctx, call: call}
}

var asClient = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}

// Enter ends the stage that the call is in, and begins another.
func (s *Span) Enter(stage Stage, ref string) {
	if s == nil || !s.call.IsRecording() {
		return
	}
	s.Leave(ref)
	var options []trace.SpanStartOption
	if stage == Run {
		options = asClient
	}
	_, s.stage = s.tracer.tracer.Start(s.ctx, string(stage), options...)
}

// Leave ends the stage that the call is in. It gets the ref only now, since a decision may change that.
func (s *Span) Leave(ref string) {
	if s == nil || s.stage == nil {
		return
	}
	if ref != "" {
		s.stage.SetAttributes(attribute.String(refKey, ref))
	}
	s.stage.End()
	s.stage = nil
}

// FailStage marks the stage that the call is in as failed.
func (s *Span) FailStage() {
	if s != nil && s.stage != nil {
		s.stage.SetStatus(codes.Error, "")
	}
}

// Traceparent names the stage that the call is in, for an upstream. It is empty if nothing is passed on.
func (s *Span) Traceparent() string {
	if s == nil || s.stage == nil {
		return s.CallTraceparent()
	}
	return s.tracer.traceparentOf(trace.ContextWithSpan(s.ctx, s.stage))
}

// CallTraceparent names the whole call, for its card.
func (s *Span) CallTraceparent() string {
	if s == nil {
		return ""
	}
	return s.tracer.traceparentOf(s.ctx)
}

func (t *Tracer) traceparentOf(ctx context.Context) string {
	if !t.propagates {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Traceparent]
}

// Call is all that a span says of a call. No field may hold text that an agent or a tool's answer chose.
type Call struct {
	Ref, WorkspaceID string
	Surface          models.Surface
	Method           models.Method
	// Tool or Prompt is set if the call named one that exists.
	Tool, Prompt string
	Connection   string
	Step         string
	Status       models.Status
	Code         string // of its error
	Gate         int    // that refused it
	Card         string
}

// End ends the span, which it names and describes as OpenTelemetry's conventions for MCP do.
func (s *Span) End(call Call) {
	if s == nil || !s.call.IsRecording() {
		return
	}
	s.Leave(call.Ref)
	name := string(call.Method)
	if target := call.Tool + call.Prompt; target != "" {
		name += " " + target
	}
	s.call.SetName(name)
	s.call.SetAttributes(call.attributes()...)
	if call.Code != "" {
		s.call.SetStatus(codes.Error, "")
	}
	s.call.End()
}

func (c Call) attributes() []attribute.KeyValue {
	attributes := make([]attribute.KeyValue, 0, 12)
	add := func(key, value string) {
		if value != "" {
			attributes = append(attributes, attribute.String(key, value))
		}
	}
	add(refKey, c.Ref)
	add(workspaceKey, c.WorkspaceID)
	add("behalf.surface", string(c.Surface))
	add("mcp.method.name", string(c.Method))
	if c.Method == models.MethodCall {
		add("gen_ai.operation.name", "execute_tool")
	}
	add("gen_ai.tool.name", c.Tool)
	add("gen_ai.prompt.name", c.Prompt)
	add("behalf.connection", c.Connection)
	add("behalf.step", c.Step)
	add(statusKey, string(c.Status))
	add(errorKey, c.Code)
	add("behalf.card", c.Card)
	if c.Gate != 0 {
		attributes = append(attributes, attribute.Int("behalf.gate", c.Gate))
	}
	return attributes
}
