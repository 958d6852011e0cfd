package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"kindling/internal/refusal"
	"kindling/internal/telemetry"
)

// collector is telemetry.Collector for Prometheus. No label has a value that a caller can choose.
type collector struct {
	registry     *prometheus.Registry
	counters     map[telemetry.Metric]prometheus.Counter
	refusals     *prometheus.CounterVec
	fetchToPurge prometheus.Histogram
	overdue      prometheus.Gauge
	lastSweep    prometheus.Gauge
	requests     *prometheus.HistogramVec
}

func newCollector() *collector {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	register := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return register.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return register.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	c := &collector{
		registry: registry,
		counters: map[telemetry.Metric]prometheus.Counter{
			telemetry.Boots:            counter("kindling_boots_total", "First fetches."),
			telemetry.Checkins:         counter("kindling_checkins_total", "First check-ins."),
			telemetry.AbandonedBoots:   counter("kindling_abandoned_boots_total", "Machines that fetched and expired."),
			telemetry.ProvisionedBoots: counter("kindling_provisioned_boots_total", "Machines that reported ok."),
			telemetry.FailedBoots:      counter("kindling_failed_boots_total", "Machines that reported failed."),
			telemetry.FailedRefreshes:  counter("kindling_failed_refreshes_total", "New causes of failed refreshes."),
		},
		refusals: register.NewCounterVec(prometheus.CounterOpts{
			Name: "kindling_refusals_total", Help: "Refused requests from machines, and all 503s.",
		}, []string{"reason"}),
		fetchToPurge: register.NewHistogram(prometheus.HistogramOpts{
			Name: "kindling_fetch_to_purge_seconds", Help: "The time from first fetch to purge.",
			Buckets: []float64{1, 5, 15, 60, 300, 1800, 86400},
		}),
		overdue:   gauge("kindling_overdue_purges", "Purges that were due and failed in the last sweep."),
		lastSweep: gauge("kindling_last_sweep_timestamp_seconds", "When the last sweep ended."),
		requests: register.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kindling_request_duration_seconds", Help: "The time to an answer.",
			Buckets: []float64{0.005, 0.025, 0.1, 0.5, 2, 4, 25},
		}, []string{"route", "status"}),
	}
	// An alert on an increase misses a series that begins at 1.
	for _, reason := range []refusal.Reason{refusal.Conflict, refusal.Spent, refusal.Unavailable} {
		c.refusals.WithLabelValues(string(reason))
	}
	return c
}

// Add implements telemetry.Collector.
func (c *collector) Add(metric telemetry.Metric, value float64, reason string) {
	switch metric {
	case telemetry.Refusals:
		c.refusals.WithLabelValues(reason).Add(value)
	case telemetry.FetchToPurge:
		c.fetchToPurge.Observe(value)
	case telemetry.OverduePurges:
		c.overdue.Set(value)
		c.lastSweep.SetToCurrentTime()
	default:
		if counter := c.counters[metric]; counter != nil {
			counter.Add(value)
		}
	}
}

// Answered implements telemetry.Collector.
func (c *collector) Answered(route string, status int, took time.Duration) {
	c.requests.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
}

func (c *collector) handler() http.Handler {
	return promhttp.HandlerFor(c.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}
