package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// newTracerProvider returns nil unless the standard variables ask for traces. The SDK reads the other variables.
func newTracerProvider(
	ctx context.Context, getenv func(string) string, version string, log *slog.Logger,
) (*sdk.TracerProvider, error) {
	exporter := strings.ToLower(getenv("OTEL_TRACES_EXPORTER"))
	endpoint := cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" || (exporter == "" && endpoint == "") {
		return nil, nil
	}
	// These variables are often set for a whole machine, with other programs in mind, so a wrong one only warns.
	protocol := cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), getenv("OTEL_EXPORTER_OTLP_PROTOCOL"))
	if (exporter != "" && !strings.Contains(exporter, "otlp")) || strings.EqualFold(protocol, "grpc") {
		log.Warn("traces are off: they are sent only by OTLP over HTTP. " +
			"Set OTEL_TRACES_EXPORTER=otlp and OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
		return nil, nil
	}
	client, err := otlptrace.New(ctx, newOTLPClient(getenv, log))
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "mcp-subagents"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("some of OTEL_RESOURCE_ATTRIBUTES is left out", "error", err)
	}
	return sdk.NewTracerProvider(sdk.WithBatcher(client), sdk.WithResource(service)), nil
}
