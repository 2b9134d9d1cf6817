package telemetry

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are counted only in a process that serves them.
type metrics struct {
	changes, modelCalls, tokens, cost, toolCalls *prometheus.CounterVec
	modelSeconds, toolSeconds                    *prometheus.HistogramVec
	slotsInUse                                   prometheus.Gauge
}

// AgentCounter counts the store's unfinished agents by status. As a prometheus.Collector, it does so at each scrape.
type AgentCounter func(context.Context) (map[string]int, error)

// Metrics starts counting, and returns the handler for /metrics. No metric names a user, a team or an agent.
func (t *Telemetry) Metrics(countAgents AgentCounter) http.Handler {
	registry := prometheus.NewRegistry()
	ours := prometheus.WrapRegistererWithPrefix("mcp_subagents_", registry)
	factory := promauto.With(ours)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string, least float64) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBucketsRange(least, 600, 12)
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	t.metrics.Store(&metrics{
		changes: counter("agent_changes_total",
			"Agents that this process has finished, paused or left to an approval.", "status", "reason"),
		modelCalls:   counter("model_calls_total", "Model calls, each with its retries.", "provider", "outcome"),
		tokens:       counter("tokens_total", "Tokens by the provider's count. input includes cached.", "model", "kind"),
		cost:         counter("cost_usd_total", "The cost of model calls whose price is known.", "model"),
		toolCalls:    counter("tool_calls_total", "Workers' tool calls that ran.", "tool", "outcome"),
		modelSeconds: histogram("model_call_seconds", "How long a model call took, with its retries.", "provider", 0.05),
		toolSeconds:  histogram("tool_call_seconds", "How long a worker's tool call ran.", "tool", 0.001),
		slotsInUse: factory.NewGauge(prometheus.GaugeOpts{
			Name: "slots_in_use", Help: "Workers that this process is running now.",
		}),
	})
	ours.MustRegister(countAgents, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Describe implements prometheus.Collector. It describes nothing, so the registry checks the gauge only when collected.
func (AgentCounter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (countAgents AgentCounter) Collect(out chan<- prometheus.Metric) {
	desc := prometheus.NewDesc("agents", "Unfinished agents in the whole store.", []string{"status"}, nil)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	counts, err := countAgents(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(desc, err)
	}
	for status, count := range counts {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), status)
	}
}
