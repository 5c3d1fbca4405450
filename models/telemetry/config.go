// Package telemetry sends calls' traces and the trail's rows to an OpenTelemetry collector, as OTLP over HTTP.
//
// Spans are best effort, and wait in memory. Rows wait in the database until the collector has accepted them.
// Neither holds a payload, and no error or log line of this package quotes a header, a URL or a collector's words.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/behalf-gateway/behalf/models"
)

// Config is what the standard variables ask for. Its zero value turns everything off.
type Config struct {
	// Each collector is nil if its signal is off.
	traces, logs *collector
	resource     *resource.Resource
	sampler      sdktrace.Sampler
	batching     batching
	// propagates says whether a traceparent is taken from clients and passed upstream.
	propagates bool
}

// batching is how spans wait for the collector.
type batching struct {
	queue, batch   int
	delay, timeout time.Duration
}

// ReadConfig reads the OTEL_* variables. Its error names each whose value cannot be honoured.
func ReadConfig(getenv func(string) string, version string) (Config, error) {
	v := &variables{getenv: getenv}
	if v.choice("OTEL_SDK_DISABLED", "false", "true") == "true" {
		return Config{}, nil
	}
	for _, name := range []string{"OTEL_CONFIG_FILE", "OTEL_EXPERIMENTAL_CONFIG_FILE"} {
		if v.text(name) != "" {
			v.refuse(name, "names a file, which is not read: unset it, and use the other OTEL_* variables")
		}
	}
	config := Config{traces: v.collector("TRACES", version), logs: v.collector("LOGS", version)}
	if config.traces != nil || config.logs != nil {
		config.resource = v.resource(version)
	}
	if config.traces != nil {
		config.sampler, config.batching, config.propagates = v.sampler(), v.batching(), v.propagates()
	}
	return config, errors.Join(v.problems...)
}

// PrivateFiles returns the client keys, which no local server may read.
func (c Config) PrivateFiles() (paths []string) {
	for _, to := range []*collector{c.traces, c.logs} {
		if to != nil && to.keyFile != "" {
			paths = append(paths, to.keyFile)
		}
	}
	return paths
}

func (v *variables) resource(version string) *resource.Resource {
	values := map[string]string{"service.version": version, "service.instance.id": models.NewID("p")}
	maps.Copy(values, v.pairs("OTEL_RESOURCE_ATTRIBUTES"))
	values["service.name"] = cmp.Or(v.text("OTEL_SERVICE_NAME"), values["service.name"], "behalf")
	var attributes []attribute.KeyValue
	for key, value := range values {
		attributes = append(attributes, attribute.String(models.Storable(key), models.Storable(value)))
	}
	described, err := resource.New(context.Background(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attributes...))
	v.problems = append(v.problems, err)
	return described
}

func (v *variables) sampler() sdktrace.Sampler {
	switch v.choice("OTEL_TRACES_SAMPLER", "parentbased_always_on", "parentbased_always_off",
		"parentbased_traceidratio",
		"always_on", "always_off", "traceidratio") {
	case "always_on":
		return sdktrace.AlwaysSample()
	case "always_off":
		return sdktrace.NeverSample()
	case "traceidratio":
		return v.ratioSampler()
	case "parentbased_always_off":
		return sdktrace.ParentBased(sdktrace.NeverSample())
	case "parentbased_traceidratio":
		return sdktrace.ParentBased(v.ratioSampler())
	}
	return sdktrace.ParentBased(sdktrace.AlwaysSample())
}

func (v *variables) ratioSampler() sdktrace.Sampler {
	const name = "OTEL_TRACES_SAMPLER_ARG"
	ratio, err := strconv.ParseFloat(cmp.Or(v.text(name), "1"), 64)
	if err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
		v.refuse(name, "must be a number from 0 to 1")
	}
	return sdktrace.TraceIDRatioBased(ratio)
}

func (v *variables) batching() batching {
	queue := v.number("OTEL_BSP_MAX_QUEUE_SIZE", sdktrace.DefaultMaxQueueSize)
	return batching{
		queue:   queue,
		batch:   min(queue, v.number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", sdktrace.DefaultMaxExportBatchSize)),
		delay:   v.milliseconds("OTEL_BSP_SCHEDULE_DELAY", sdktrace.DefaultScheduleDelay),
		timeout: v.milliseconds("OTEL_BSP_EXPORT_TIMEOUT", sdktrace.DefaultExportTimeout),
	}
}

// propagates lets baggage be named, since the standard's default has it. It is never read or passed on.
func (v *variables) propagates() bool {
	named := v.choices("OTEL_PROPAGATORS", "tracecontext", "baggage", "none")
	return len(named) == 0 || named["tracecontext"] && !named["none"]
}
