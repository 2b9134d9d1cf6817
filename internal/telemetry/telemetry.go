// Package telemetry counts and traces turns, model calls and tool calls, by wrapping a worker's parts.
// Spans follow OpenTelemetry's conventions for generative AI. They hold no prompt, argument or result.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// Telemetry is one process's traces and metrics.
type Telemetry struct {
	provider *sdk.TracerProvider // nil without traces
	tracer   trace.Tracer
	metrics  atomic.Pointer[metrics]
}

// New starts tracing if the standard OTEL_ variables ask for it. The SDK reads those that are not read here.
func New(ctx context.Context, getenv func(string) string, version string, log *slog.Logger) (*Telemetry, error) {
	t := &Telemetry{tracer: noop.Tracer{}}
	exporter := strings.ToLower(getenv("OTEL_TRACES_EXPORTER"))
	endpoint := cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" || (exporter == "" && endpoint == "") {
		return t, nil
	}
	// These variables are often set for a whole machine, with other programs in mind, so a wrong one only warns.
	protocol := cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	if (exporter != "" && !strings.Contains(exporter, "otlp")) || strings.EqualFold(protocol, "grpc") {
		log.Warn("traces are off: they are sent only by OTLP over HTTP. " +
			"Set OTEL_TRACES_EXPORTER=otlp and OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
		return t, nil
	}
	client, err := otlptrace.New(ctx, newOTLPClient(getenv, log))
	if err != nil {
		return t, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "mcp-subagents"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("some of OTEL_RESOURCE_ATTRIBUTES is left out", "error", err)
	}
	t.provider = sdk.NewTracerProvider(sdk.WithBatcher(client), sdk.WithResource(service))
	t.tracer = t.provider.Tracer("mcp-subagents")
	return t, nil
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

// Agent holds the attributes of an agent's span.
type Agent struct {
	ID, Name, Type, Session, Model string
}

// Turn returns the context for one turn of an agent, and the function to call at its end.
func (t *Telemetry) Turn(ctx context.Context, a Agent) (_ context.Context, end func()) {
	provider, model := splitModel(a.Model)
	ctx, span := t.tracer.Start(ctx, "invoke_agent "+a.Name, trace.WithNewRoot(), trace.WithAttributes(
		operation("invoke_agent"), provider, attribute.String("gen_ai.request.model", model),
		attribute.String("gen_ai.agent.id", a.ID), attribute.String("gen_ai.agent.name", a.Name),
		attribute.String("gen_ai.conversation.id", a.Session), attribute.String("mcp_subagents.template", a.Type)))
	m := t.metrics.Load()
	if m == nil {
		return ctx, func() { span.End() }
	}
	m.slotsInUse.Inc()
	return ctx, func() { span.End(); m.slotsInUse.Dec() }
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

// Complete calls llm.Registry.Complete in a span, and counts the call with its tokens and cost.
func (w Models) Complete(ctx context.Context, models []string, request llm.Request) (llm.Reply, error) {
	start := time.Now()
	provider, model := splitModel(models[0])
	ctx, span := w.telemetry.tracer.Start(ctx, "chat "+model, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(operation("chat"), provider, attribute.String("gen_ai.request.model", model)))
	m := w.telemetry.metrics.Load()
	if m != nil && request.Observer != nil {
		request.Observer = countingObserver{request.Observer, m}
	}
	reply, err := w.Registry.Complete(ctx, models, request)
	if err == nil {
		provider, model = splitModel(reply.Model)
		span.SetAttributes(provider, attribute.String("gen_ai.response.model", model),
			attribute.Int64("gen_ai.usage.input_tokens", reply.Usage.InputTokens),
			attribute.Int64("gen_ai.usage.output_tokens", reply.Usage.OutputTokens),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", reply.Usage.CachedTokens))
	}
	outcome := modelOutcome(err)
	endSpan(span, outcome)
	if m != nil {
		m.modelCalls.WithLabelValues(llm.ProviderOf(models[0]), outcome).Inc()
		m.modelSeconds.WithLabelValues(llm.ProviderOf(models[0])).Observe(time.Since(start).Seconds())
		if err == nil {
			m.countUsage(reply.Model, reply.Usage)
		}
	}
	return reply, err
}

// countingObserver also counts the tokens and the cost of the attempts that break off.
type countingObserver struct {
	llm.Observer
	metrics *metrics
}

// BrokeOff implements llm.Observer.
func (o countingObserver) BrokeOff(ctx context.Context, model string, spent llm.Usage) error {
	o.metrics.countUsage(model, spent)
	return o.Observer.BrokeOff(ctx, model, spent)
}

func (m *metrics) countUsage(model string, usage llm.Usage) {
	m.tokens.WithLabelValues(model, "input").Add(float64(usage.InputTokens))
	m.tokens.WithLabelValues(model, "cached").Add(float64(usage.CachedTokens))
	m.tokens.WithLabelValues(model, "output").Add(float64(usage.OutputTokens))
	if usage.CostUSD != nil {
		m.cost.WithLabelValues(model).Add(max(*usage.CostUSD, 0))
	}
}

// Tool wraps a tool, so that each call that the gate lets run is traced and counted.
func (t *Telemetry) Tool(wrapped tool.Tool) tool.Tool {
	prepare := wrapped.Prepare
	wrapped.Prepare = func(ctx context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		action, run, err := prepare(ctx, call)
		return action, func(ctx context.Context) (tool.Result, error) { return t.runTool(ctx, wrapped.Name, call.Key, run) }, err
	}
	return wrapped
}

func (t *Telemetry) runTool(ctx context.Context, name, key string, run tool.Run) (result tool.Result, err error) {
	start := time.Now()
	ctx, span := t.tracer.Start(ctx, "execute_tool "+name, trace.WithAttributes(
		operation("execute_tool"), attribute.String("gen_ai.tool.name", name), attribute.String("gen_ai.tool.call.id", key)))
	outcome := "failed" // also if run panics
	defer func() {
		endSpan(span, outcome)
		if m := t.metrics.Load(); m != nil && result.WaitUntil.IsZero() { // a call that waits is counted when it ends
			m.toolCalls.WithLabelValues(name, outcome).Inc()
			m.toolSeconds.WithLabelValues(name).Observe(time.Since(start).Seconds())
		}
	}()
	if result, err = run(ctx); err == nil && !result.Failed {
		outcome = outcomeOK
	}
	return result, err
}

const outcomeOK = "ok"

func modelOutcome(err error) string {
	if err == nil {
		return outcomeOK
	}
	failed, isFault := errors.AsType[*fault.Error](err)
	if !isFault {
		return "cancelled"
	}
	return map[fault.Kind]string{
		fault.Rejected: "rejected", fault.Overflow: "overflow", fault.Quota: "quota", fault.Unreachable: "unreachable",
		fault.Limit: "quota", fault.Unpriced: "rejected",
	}[failed.Kind]
}

func endSpan(span trace.Span, outcome string) {
	if outcome != outcomeOK {
		span.SetAttributes(attribute.String("error.type", outcome))
		span.SetStatus(codes.Error, outcome)
	}
	span.End()
}

func operation(name string) attribute.KeyValue {
	return attribute.String("gen_ai.operation.name", name)
}

// splitModel returns a model's provider, under the conventions' name for it, and its own name.
func splitModel(model string) (attribute.KeyValue, string) {
	provider, name, _ := strings.Cut(model, "/")
	conventional := map[string]string{"azure": "azure.ai.openai", "google": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai"}
	return attribute.String("gen_ai.provider.name", cmp.Or(conventional[provider], provider)), name
}
