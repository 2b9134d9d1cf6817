package telemetry

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// otlpClient sends spans by OTLP over HTTP. OpenTelemetry's own client for that links gRPC and html/template, which
// would cost every process memory and start-up time, whether or not it sends traces.
type otlpClient struct {
	url     string
	headers http.Header
	client  *http.Client
	log     *slog.Logger
}

func newOTLPClient(getenv func(string) string, log *slog.Logger) *otlpClient {
	setting := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	base := cmp.Or(getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "http://localhost:4318")
	c := &otlpClient{
		url:     cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), strings.TrimSuffix(base, "/")+"/v1/traces"),
		headers: http.Header{"Content-Type": {"application/x-protobuf"}},
		client:  &http.Client{Timeout: 10 * time.Second},
		log:     log,
	}
	if milliseconds, err := strconv.Atoi(setting("TIMEOUT")); err == nil {
		c.client.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	for pair := range strings.SplitSeq(setting("HEADERS"), ",") {
		name, escaped, found := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(escaped); found && err == nil {
			c.headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return c
}

func (*otlpClient) Start(context.Context) error { return nil }

func (*otlpClient) Stop(context.Context) error { return nil }

// UploadTraces tries once, and logs a failure itself: the SDK would write it to standard error in a form of its own.
func (c *otlpClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	if err := c.post(ctx, spans); err != nil {
		c.log.Warn("spans were dropped; check the OTEL_EXPORTER_OTLP_ variables", "error", err)
	}
	return nil
}

// post sends a TracesData, which has the wire format of an export request.
func (c *otlpClient) post(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.headers
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the collector answered %s", response.Status)
	}
	return nil
}
