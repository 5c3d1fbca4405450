package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/audit"
)

func logsOf(service *resource.Resource, rows []audit.Row) *logspb.LogsData {
	described := new(resourcepb.Resource)
	for _, pair := range service.Attributes() {
		described.Attributes = append(described.Attributes, textPair(string(pair.Key), pair.Value.AsString()))
	}
	scope, now := &logspb.ScopeLogs{Scope: &commonpb.InstrumentationScope{Name: scopeName}}, time.Now()
	for _, row := range rows {
		scope.LogRecords = append(scope.LogRecords, recordOf(row, now))
	}
	logs := &logspb.ResourceLogs{Resource: described, ScopeLogs: []*logspb.ScopeLogs{scope}}
	return &logspb.LogsData{ResourceLogs: []*logspb.ResourceLogs{logs}}
}

// recordOf has the row's exported line as its body. A row without one was too large to send.
func recordOf(row audit.Row, now time.Time) *logspb.LogRecord {
	record := &logspb.LogRecord{
		TimeUnixNano: uint64(row.At.UnixNano()), ObservedTimeUnixNano: uint64(now.UnixNano()),
		SeverityNumber: logspb.SeverityNumber_SEVERITY_NUMBER_INFO, SeverityText: "INFO",
		EventName: "behalf." + string(row.Log),
		Attributes: []*commonpb.KeyValue{
			textPair("log.record.uid", string(row.Log)+":"+row.Ref), textPair("behalf.log", string(row.Log)),
			textPair(refKey, row.Ref), textPair(workspaceKey, row.WorkspaceID),
			textPair("behalf.workspace.name", row.Workspace),
		},
	}
	if row.Status != "" {
		record.Attributes = append(record.Attributes, textPair(statusKey, string(row.Status)))
	}
	if row.Line == nil {
		record.Attributes = append(record.Attributes, textPair("behalf.omitted", "too_large"))
	} else {
		record.Body = textValue(string(row.Line))
	}
	return record
}

func textPair(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: textValue(value)}
}

// textValue mends what is not UTF-8. Protobuf would refuse it, and with it the whole batch, for good.
func textValue(text string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: models.Storable(text)}}
}
