package telemetry

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	. "github.com/behalf-gateway/behalf/models/dbtest"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// read takes variables as NAME=value, without their OTEL_ and with ~ for EXPORTER_OTLP_.
func read(text string) (Config, error) {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		values["OTEL_"+strings.Replace(name, "~", "EXPORTER_OTLP_", 1)] = value
	}
	return ReadConfig(func(name string) string { return values[name] }, "1.0")
}

func urlOf(c *collector) string {
	if c == nil {
		return "off"
	}
	return c.url
}

func TestWhereEachSignalGoes(t *testing.T) {
	for variables, want := range map[string]string{
		"": "off off",
		"SERVICE_NAME=a ~HEADERS=a=b ~PROTOCOL=grpc ~ENDPOINT=": "off off",
		"~METRICS_ENDPOINT=http://c METRICS_EXPORTER=otlp":      "off off",
		"~ENDPOINT=http://c SDK_DISABLED=TRUE ~PROTOCOL=grpc":   "off off",
		"~ENDPOINT=http://c:4318":                               "http://c:4318/v1/traces http://c:4318/v1/logs",
		"~ENDPOINT=https://c/base/ SDK_DISABLED=false":          "https://c/base/v1/traces https://c/base/v1/logs",
		"~ENDPOINT=http://c ~LOGS_ENDPOINT=http://siem/in/":     "http://c/v1/traces http://siem/in/",
		"~TRACES_ENDPOINT=http://c ~LOGS_PROTOCOL=grpc":         "http://c/ off",
		"~ENDPOINT=http://c TRACES_EXPORTER=none":               "off http://c/v1/logs",
		"LOGS_EXPORTER=OTLP":                                    "off http://localhost:4318/v1/logs",

		"~LOGS_ENDPOINT=http://c ~PROTOCOL=grpc ~LOGS_PROTOCOL=http/protobuf": "off http://c/",
	} {
		config, err := read(variables)
		Must(t, err)
		Equal(t, variables, urlOf(config.traces)+" "+urlOf(config.logs), want)
	}
}

func TestASignalsOwnSettingsComeFirst(t *testing.T) {
	config, err := read("~ENDPOINT=http://c ~HEADERS=a=1,b=x%20y+z== ~LOGS_HEADERS=c=3 ~TIMEOUT=50 ~LOGS_TIMEOUT=70 " +
		"~COMPRESSION=gzip ~LOGS_COMPRESSION=none RESOURCE_ATTRIBUTES=service.name=a TRACES_SAMPLER=traceidratio " +
		"TRACES_SAMPLER_ARG=0.25 BSP_MAX_QUEUE_SIZE=9")
	Must(t, err)
	describe := func(c *collector) string {
		return fmt.Sprint(c.header["A"], c.header["B"], c.header["C"], c.client.Timeout, c.gzips)
	}
	Equal(t, "traces", describe(config.traces), "[1] [x y+z==] [] 50ms true")
	Equal(t, "logs", describe(config.logs), "[] [] [3] 70ms false")
	Equal(t, "the sampler", config.sampler.Description(), "TraceIDRatioBased{0.25}")
	Equal(t, "batching", config.batching, batching{9, 9, 5 * time.Second, 30 * time.Second})
	name, _ := config.resource.Set().Value("service.name")
	Equal(t, "the service", name.AsString(), "a")
}

func TestAValueThatCannotBeHonouredIsAnError(t *testing.T) {
	for variables, want := range map[string]string{
		"~PROTOCOL=grpc":                `_OTLP_PROTOCOL is "grpc", which is not supported: use http/protobuf`,
		"~LOGS_PROTOCOL=http/json":      `OTEL_EXPORTER_OTLP_LOGS_PROTOCOL is "http/json"`,
		"~TRACES_ENDPOINT=hush:4318":    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be a URL",
		"~ENDPOINT=http://u:hush@%zz":   "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL",
		"~ENDPOINT=http://hush:99999":   "OTEL_EXPORTER_OTLP_ENDPOINT has a port over 65535",
		"~HEADERS=a=b,hush":             "OTEL_EXPORTER_OTLP_HEADERS must be key=value pairs",
		"~HEADERS=a=hush%zz":            "and number 1 is not",
		"~HEADERS=a=hush%0Ab":           "that no HTTP header may have",
		"~HEADERS=Authorization:hush==": "that no HTTP header may have",
		"~TIMEOUT=10s":                  "OTEL_EXPORTER_OTLP_TIMEOUT must be a whole number",
		"~COMPRESSION=zstd":             "use none or gzip",
		"~CERTIFICATE=/absent/hush":     "OTEL_EXPORTER_OTLP_CERTIFICATE cannot be read",
		"~CERTIFICATE=config_test.go":   "holds no PEM certificate",
		"~CLIENT_KEY=hush":              "must name a PEM certificate and its key",
		"SDK_DISABLED=1":                "use false or true",
		"TRACES_EXPORTER=otlp,zipkin":   `OTEL_TRACES_EXPORTER is "zipkin"`,
		"PROPAGATORS=tracecontext,b3":   `OTEL_PROPAGATORS is "b3"`,
		"TRACES_SAMPLER=xray":           `OTEL_TRACES_SAMPLER is "xray"`,
		"RESOURCE_ATTRIBUTES=team":      "OTEL_RESOURCE_ATTRIBUTES must be key=value pairs",
		"BSP_MAX_QUEUE_SIZE=-1":         "OTEL_BSP_MAX_QUEUE_SIZE must be a whole number",
		"CONFIG_FILE=otel.yaml":         "OTEL_CONFIG_FILE names a file, which is not read",

		"TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG=NaN": "OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1",
	} {
		_, err := read("~ENDPOINT=http://c " + variables)
		got := fmt.Sprint(err)
		if !strings.Contains(got, want) || strings.Contains(got, "hush") || strings.Contains(got, "\n") {
			t.Errorf("%s: want one line with %q and no secret, got %q", variables, want, got)
		}
	}
}

func TestACollectorWithItsOwnAuthorityAndClientCertificates(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	Must(t, err)
	save := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	certificateFile, keyFile := save("CERTIFICATE", server.Certificate().Raw), save("PRIVATE KEY", key)
	trust, proof := " ~CERTIFICATE="+certificateFile, " ~CLIENT_CERTIFICATE="+certificateFile+" ~CLIENT_KEY="+keyFile
	for variables, works := range map[string]bool{trust: false, proof: false, trust + proof: true} {
		config, err := read("~LOGS_ENDPOINT=" + server.URL + variables)
		Must(t, err)
		_, err = config.logs.post(t.Context(), new(logspb.LogsData))
		Equal(t, variables, err == nil, works)
		Equal(t, "its key is private", fmt.Sprint(config.PrivateFiles()) == "["+keyFile+"]", variables != trust)
	}
}

func TestTracesThatAreOffAllocateNothing(t *testing.T) {
	tracer := NewTracer(Config{}, nil)
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/mcp", nil)
	sent := rawjson.String("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	meta := rawjson.Object{{Key: Traceparent, Value: sent}}
	Equal(t, "allocations", testing.AllocsPerRun(10, func() {
		_, span := tracer.Begin(tracer.JoinMessage(request, meta).Context(), true)
		span.Enter(Run, "ref")
		span.FailStage()
		span.End(Call{Ref: span.Traceparent()})
	}), 0)
}
