package wire

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	// maxReplyBytes is several times the longest reply that any model can write.
	maxReplyBytes = 16 << 20
	maxErrorBytes = 64 << 10
)

// NewClient returns an HTTP client for providers.
func NewClient() *http.Client {
	buffers := &sync.Pool{New: func() any { return new(sendBuffer) }}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
		return pooledConn{conn, buffers}, err
	}
	return &http.Client{
		// A redirect would take the key along to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dial,
			TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2:   true,
			// A model can think for minutes, so only a ping tells a silent connection from a dead one.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
			MaxIdleConnsPerHost: 1024,
			WriteBufferSize:     1 << 10, // for the headers; a body passes it by
			ReadBufferSize:      2 << 10, // an event is far smaller, and a long read passes it by
			IdleConnTimeout:     90 * time.Second,
		},
	}
}

type sendBuffer [64 << 10]byte

// pooledConn sends bodies through shared buffers. Package net would allocate one for each, which is half of a call's garbage.
type pooledConn struct {
	net.Conn
	buffers *sync.Pool
}

func (c pooledConn) ReadFrom(body io.Reader) (int64, error) {
	buffer, _ := c.buffers.Get().(*sendBuffer)
	defer c.buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:]) // The struct hides the connection's own ReadFrom.
}

// Credentials prove to a provider who is calling.
type Credentials interface {
	// Authorize adds them to a request that is otherwise complete. Its GetBody gives a copy of the body to sign.
	Authorize(request *http.Request) error
	// Renew is called with a refusal. It reports whether that may be due to credentials that have expired, and then
	// drops them, so that the request is worth sending once more.
	Renew(ctx context.Context, refusal *fault.Error) bool
}

// Endpoint is where a provider's API is reached. It is safe for concurrent use.
type Endpoint struct {
	Client *http.Client
	Base   *url.URL
	// Header is the user's, and beats all others.
	Header      http.Header
	Credentials Credentials
	// Timeout is the longest that the provider may be silent.
	Timeout time.Duration
	// Frames splits a streamed answer into events. Nil means server-sent events.
	Frames func(io.Reader) iter.Seq2[Event, error]
}

// ParseURL returns an http or https URL, or nil for any other text.
func ParseURL(address string) *url.URL {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil
	}
	return parsed
}

// Request is a POST to an Endpoint or, without a body, a GET.
type Request struct {
	// Path is relative to the base URL, and is already escaped.
	Path   string
	Query  url.Values
	Header http.Header
	Body   Body
}

// JSON sends a request, and decodes the whole answer into value. Its error is a *fault.Error.
func (e *Endpoint) JSON(ctx context.Context, request Request, value any) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	response, err := e.open(ctx, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(value); err != nil {
		return &fault.Error{Kind: fault.Unreachable, Status: response.StatusCode, Message: "the reply cannot be read: " + err.Error()}
	}
	return nil
}

func (e *Endpoint) open(ctx context.Context, out Request) (*http.Response, error) {
	address := e.Base.JoinPath(out.Path)
	if len(out.Query) > 0 {
		query := address.Query()
		maps.Copy(query, out.Query)
		address.RawQuery = query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, fault.New(fault.Rejected, "the provider's base URL is not valid")
	}
	maps.Copy(request.Header, out.Header)
	if out.Body != nil {
		request.Method = http.MethodPost
		request.ContentLength = out.Body.size()
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(out.Body.reader()), nil }
		request.Header.Set("Content-Type", "application/json")
	}
	return e.Do(request)
}

// Do sends a request with the endpoint's credentials and headers. A request with a body must have GetBody. Any status
// but a 2xx is an error, and every error is a *fault.Error.
func (e *Endpoint) Do(request *http.Request) (*http.Response, error) {
	response, failed := e.doOnce(request)
	if failed != nil && failed.Status != 0 && e.Credentials.Renew(request.Context(), failed) {
		response, failed = e.doOnce(request)
	}
	if failed != nil {
		return nil, failed
	}
	return response, nil
}

func (e *Endpoint) doOnce(original *http.Request) (*http.Response, *fault.Error) {
	request := original.Clone(original.Context())
	if request.GetBody != nil {
		var err error
		if request.Body, err = request.GetBody(); err != nil {
			return nil, AsFault(err)
		}
	}
	request.Header.Set("User-Agent", "mcp-subagents")
	maps.Copy(request.Header, e.Header) // before they are signed
	if err := e.Credentials.Authorize(request); err != nil {
		return nil, AsFault(err)
	}
	maps.Copy(request.Header, e.Header)
	response, err := e.Client.Do(request)
	if err != nil { // always a *url.Error, whose URL may hold a secret
		return nil, fault.New(fault.Unreachable, "no answer from %s: %v", request.URL.Host, errors.Unwrap(err))
	}
	status := response.StatusCode
	if status < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	if status < http.StatusBadRequest {
		location := response.Header.Get("Location")
		return nil, fault.New(fault.Rejected, "HTTP %d: the provider redirects to %s; correct its base URL", status, location)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status says enough without the rest.
	return nil, fault.FromResponse(status, response.Header, strings.ToValidUTF8(string(body), "\uFFFD"))
}

// AsFault returns the *fault.Error in an error, or else one that rejects the call with the error's text. It is a copy that
// the caller may change, since several calls can share one error.
func AsFault(err error) *fault.Error {
	if failed, ok := errors.AsType[*fault.Error](err); ok {
		return new(*failed)
	}
	return fault.New(fault.Rejected, "%v", err)
}
