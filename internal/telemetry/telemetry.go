// Package telemetry counts and traces turns, model calls and tool calls, by wrapping a worker's parts.
// Spans follow OpenTelemetry's conventions for generative AI. They hold no prompt, argument or result.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// Telemetry is one process's traces and metrics.
type Telemetry struct {
	provider *sdk.TracerProvider // nil without traces
	tracer   trace.Tracer
	metrics  atomic.Pointer[metrics]
}

// New starts tracing if the standard OTEL_ variables ask for it.
func New(ctx context.Context, getenv func(string) string, version string, log *slog.Logger) (*Telemetry, error) {
	provider, err := newProvider(ctx, getenv, version, log)
	t := &Telemetry{provider: provider, tracer: noop.Tracer{}}
	if provider != nil {
		t.tracer = provider.Tracer("mcp-subagents")
	}
	return t, err
}

// On reports whether anything is traced or counted, and so whether wrapping is of any use.
func (t *Telemetry) On() bool {
	return t.provider != nil || t.metrics.Load() != nil
}

// Close sends the spans that are left, for as long as ctx allows.
func (t *Telemetry) Close(ctx context.Context) {
	if t.provider != nil {
		_ = t.provider.Shutdown(ctx) // the SDK reports its own failures
	}
}

// Changed counts an agent that has finished, has paused or needs approval.
func (t *Telemetry) Changed(status, reason string) {
	if m := t.metrics.Load(); m != nil {
		m.changes.WithLabelValues(status, reason).Inc()
	}
}

// Agent is what a span tells of an agent.
type Agent struct {
	ID, Name, Type, Session, Model string
}

// Turn returns the context for one turn of an agent, and the function to call at its end.
func (t *Telemetry) Turn(ctx context.Context, a Agent) (_ context.Context, end func()) {
	provider, model := split(a.Model)
	ctx, span := t.tracer.Start(ctx, "invoke_agent "+a.Name, trace.WithNewRoot(), trace.WithAttributes(
		operation("invoke_agent"), provider, attribute.String("gen_ai.request.model", model),
		attribute.String("gen_ai.agent.id", a.ID), attribute.String("gen_ai.agent.name", a.Name),
		attribute.String("gen_ai.conversation.id", a.Session), attribute.String("mcp_subagents.template", a.Type)))
	m := t.metrics.Load()
	if m == nil {
		return ctx, func() { span.End() }
	}
	m.turns.Inc()
	return ctx, func() { span.End(); m.turns.Dec() }
}

// Models is a registry whose calls are traced and counted.
type Models struct {
	*llm.Registry
	telemetry *Telemetry
}

// Models wraps a registry.
func (t *Telemetry) Models(registry *llm.Registry) Models {
	return Models{registry, t}
}

// Complete is the registry's.
func (w Models) Complete(ctx context.Context, models []string, request llm.Request) (llm.Reply, error) {
	began := time.Now()
	provider, model := split(models[0])
	ctx, span := w.telemetry.tracer.Start(ctx, "chat "+model, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(operation("chat"), provider, attribute.String("gen_ai.request.model", model)))
	reply, err := w.Registry.Complete(ctx, models, request)
	outcome, usage := modelOutcome(err), reply.Usage
	if err == nil {
		provider, model = split(reply.Model)
		span.SetAttributes(provider, attribute.String("gen_ai.response.model", model),
			attribute.Int64("gen_ai.usage.input_tokens", usage.InputTokens), attribute.Int64("gen_ai.usage.output_tokens", usage.OutputTokens),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", usage.CachedTokens))
	}
	finish(span, outcome)
	if m := w.telemetry.metrics.Load(); m != nil {
		m.modelCalls.WithLabelValues(llm.ProviderOf(models[0]), outcome).Inc()
		m.modelSeconds.WithLabelValues(llm.ProviderOf(models[0])).Observe(time.Since(began).Seconds())
		if err == nil {
			m.spend(reply)
		}
	}
	return reply, err
}

func (m *metrics) spend(reply llm.Reply) {
	usage := reply.Usage
	for kind, count := range map[string]int64{"input": usage.InputTokens, "cached": usage.CachedTokens, "output": usage.OutputTokens} {
		m.tokens.WithLabelValues(reply.Model, kind).Add(float64(max(count, 0)))
	}
	if usage.CostUSD != nil {
		m.cost.WithLabelValues(reply.Model).Add(max(*usage.CostUSD, 0))
	}
}

// Tool wraps a tool. Only calls that the gate lets run are seen.
func (t *Telemetry) Tool(wrapped tool.Tool) tool.Tool {
	prepare := wrapped.Prepare
	wrapped.Prepare = func(ctx context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		action, run, err := prepare(ctx, call)
		return action, func(ctx context.Context) (result tool.Result, err error) {
			began, outcome := time.Now(), "failed"
			ctx, span := t.tracer.Start(ctx, "execute_tool "+wrapped.Name, trace.WithAttributes(
				operation("execute_tool"), attribute.String("gen_ai.tool.name", wrapped.Name), attribute.String("gen_ai.tool.call.id", call.Key)))
			defer func() {
				finish(span, outcome)
				if m := t.metrics.Load(); m != nil && result.WaitUntil.IsZero() {
					m.toolCalls.WithLabelValues(wrapped.Name, outcome).Inc()
					m.toolSeconds.WithLabelValues(wrapped.Name).Observe(time.Since(began).Seconds())
				}
			}()
			if result, err = run(ctx); err == nil && !result.Failed {
				outcome = ok
			}
			return result, err
		}, err
	}
	return wrapped
}

const ok = "ok"

func modelOutcome(err error) string {
	if err == nil {
		return ok
	}
	fault, isFault := errors.AsType[*llm.Error](err)
	if !isFault {
		return "cancelled"
	}
	return map[llm.Kind]string{llm.Rejected: "rejected", llm.Overflow: "overflow", llm.Quota: "quota", llm.Unreachable: "unreachable"}[fault.Kind]
}

func finish(span trace.Span, outcome string) {
	if outcome != ok {
		span.SetAttributes(attribute.String("error.type", outcome))
		span.SetStatus(codes.Error, outcome)
	}
	span.End()
}

func operation(name string) attribute.KeyValue {
	return attribute.String("gen_ai.operation.name", name)
}

// split returns a model's provider, under the conventions' name for it, and its own name.
func split(model string) (attribute.KeyValue, string) {
	provider, name, _ := strings.Cut(model, "/")
	if known := map[string]string{"azure": "azure.ai.openai", "google": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai"}[provider]; known != "" {
		provider = known
	}
	return attribute.String("gen_ai.provider.name", provider), name
}
