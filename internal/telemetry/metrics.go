package telemetry

import (
	"encoding/json"
	"io"
	"sync"
	"time"
)

// Metric is a CloudWatch metric's name. The alarms in template.yaml depend on these.
type Metric string

// The metrics. docs/operating.md explains each.
const (
	Boots            Metric = "Boots"
	Checkins         Metric = "Checkins"
	Refusals         Metric = "Refusals"
	AbandonedBoots   Metric = "AbandonedBoots"
	ProvisionedBoots Metric = "ProvisionedBoots"
	FailedBoots      Metric = "FailedBoots"
	FailedRefreshes  Metric = "FailedRefreshes"
	FetchToPurge     Metric = "FetchToPurgeSeconds"
	OverduePurges    Metric = "OverduePurges"
	SkippedWrites    Metric = "SkippedWrites"
)

// Collector keeps metrics in the process, for a host that is asked for them.
type Collector interface {
	Add(metric Metric, value float64, reason string)
	Answered(route string, status int, took time.Duration)
}

// Metrics writes CloudWatch's embedded metric format, unless it has a Collector. A nil *Metrics writes nothing.
type Metrics struct {
	Out       io.Writer
	Stack     string
	Collector Collector

	mu sync.Mutex
}

// Add records a value for the stack.
func (m *Metrics) Add(metric Metric, value float64) { m.write(metric, value, "") }

// Refused counts a refusal under its reason.
func (m *Metrics) Refused(reason string) { m.write(Refusals, 1, reason) }

// Answered counts a request. On a stack API Gateway does that.
func (m *Metrics) Answered(route string, status int, took time.Duration) {
	if m != nil && m.Collector != nil {
		m.Collector.Answered(route, status, took)
	}
}

// These types are the "_aws" member of a line, which tells CloudWatch which other members are metrics
// and which are their dimensions.
type (
	metadata struct {
		Timestamp         int64
		CloudWatchMetrics []directive
	}
	directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []definition
	}
	definition struct {
		Name Metric
		Unit string
	}
)

func (metric Metric) unit() string {
	if metric == FetchToPurge {
		return "Seconds"
	}
	return "Count"
}

func (m *Metrics) write(metric Metric, value float64, reason string) {
	if m == nil {
		return
	}
	if m.Collector != nil {
		m.Collector.Add(metric, value, reason)
		return
	}
	line := map[string]any{"Stack": m.Stack, string(metric): value}
	dimensions := []string{"Stack"}
	if reason != "" {
		line["Reason"] = reason
		dimensions = append(dimensions, "Reason")
	}
	line["_aws"] = metadata{
		Timestamp: time.Now().UnixMilli(),
		CloudWatchMetrics: []directive{{
			Namespace:  "Kindling",
			Dimensions: [][]string{dimensions},
			Metrics:    []definition{{Name: metric, Unit: metric.unit()}},
		}},
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = json.NewEncoder(m.Out).Encode(line) // a lost metric must not fail a boot
}
