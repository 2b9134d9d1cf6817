package telemetry

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are counted only in a process that serves them.
type metrics struct {
	changes, modelCalls, tokens, cost, toolCalls *prometheus.CounterVec
	modelSeconds, toolSeconds                    *prometheus.HistogramVec
	slotsInUse                                   prometheus.Gauge
}

// AgentCounter counts the store's unfinished agents by status.
type AgentCounter func(context.Context) (map[string]int, error)

// Metrics starts counting, and returns the handler for /metrics. No metric names a user, a team or an agent.
func (t *Telemetry) Metrics(countAgents AgentCounter) http.Handler {
	registry := prometheus.NewRegistry()
	ours := prometheus.WrapRegistererWithPrefix("mcp_subagents_", registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		ours.MustRegister(c)
		return c
	}
	histogram := func(name, help, label string, least float64) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBucketsRange(least, 600, 12)
		h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
		ours.MustRegister(h)
		return h
	}
	m := &metrics{
		changes: counter("agent_changes_total",
			"Agents that this process has finished, paused or left to an approval.", "status", "reason"),
		modelCalls:   counter("model_calls_total", "Model calls, each with its retries.", "provider", "outcome"),
		tokens:       counter("tokens_total", "Tokens by the provider's count. input includes cached.", "model", "kind"),
		cost:         counter("cost_usd_total", "The cost of model calls whose price is known.", "model"),
		toolCalls:    counter("tool_calls_total", "Workers' tool calls that ran.", "tool", "outcome"),
		modelSeconds: histogram("model_call_seconds", "How long a model call took, with its retries.", "provider", 0.05),
		toolSeconds:  histogram("tool_call_seconds", "How long a worker's tool call ran.", "tool", 0.001),
		slotsInUse: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "slots_in_use", Help: "Workers that this process is running now.",
		}),
	}
	agents := prometheus.NewDesc("agents", "Unfinished agents in the whole store.", []string{"status"}, nil)
	ours.MustRegister(m.slotsInUse, &agentsCollector{countAgents, agents})
	ours.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	t.metrics.Store(m)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// agentsCollector queries the store at each scrape.
type agentsCollector struct {
	countAgents AgentCounter
	desc        *prometheus.Desc
}

func (c *agentsCollector) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c *agentsCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	counts, err := c.countAgents(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.desc, err)
	}
	for status, count := range counts {
		out <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, float64(count), status)
	}
}
