package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

// maxReplyBytes is several times the longest reply that any model can write.
const maxReplyBytes = 16 << 20

func newClient() *http.Client {
	return &http.Client{
		// A redirect would take the key along to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2:   true,
			// A reply can take minutes, so only a ping tells a silent connection from a dead one.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
			MaxIdleConnsPerHost: 1024,
			IdleConnTimeout:     90 * time.Second,
		},
	}
}

// apiRequest is an HTTP request to a provider: a POST, or without a body a GET.
type apiRequest struct {
	path   string // relative to the base URL
	header http.Header
	body   []byte
}

// send returns the JSON that a provider answers with. Its error is an *Error, or that of ctx.
func (p *provider) send(ctx context.Context, out apiRequest) (gjson.Result, error) {
	body, err := p.sendOnce(ctx, out)
	if failed, ok := errors.AsType[*Error](err); ok && failed.Status == http.StatusUnauthorized && p.settings.APIKeyCommand != "" {
		p.commandKey.invalidate(ctx)
		return p.sendOnce(ctx, out)
	}
	return body, err
}

func (p *provider) sendOnce(ctx context.Context, out apiRequest) (gjson.Result, error) {
	request, err := p.newRequest(ctx, out)
	if err != nil {
		return gjson.Result{}, err
	}
	response, err := p.client.Do(request)
	if err != nil { // always a *url.Error, whose URL may hold a secret
		return gjson.Result{}, newError(Unreachable, "no answer from %s: %v", p.base.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()

	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	body := strings.ToValidUTF8(string(data), "\uFFFD")
	switch status := response.StatusCode; {
	case status >= http.StatusBadRequest:
		return gjson.Result{}, errorFromResponse(status, response.Header, body)
	case status >= http.StatusMultipleChoices:
		location := response.Header.Get("Location")
		return gjson.Result{}, newError(Rejected, "HTTP %d: the provider redirects to %s; correct its base URL", status, location)
	case err != nil:
		return gjson.Result{}, newError(Unreachable, "the reply broke off: %v", err)
	case len(data) > maxReplyBytes:
		return gjson.Result{}, newError(Unreachable, "the reply is longer than %d MiB", maxReplyBytes>>20)
	case !json.Valid(data):
		return gjson.Result{}, newError(Unreachable, "the reply is not JSON: %s", body)
	case containsError(body):
		return gjson.Result{}, errorFromResponse(http.StatusOK, response.Header, body)
	}
	return gjson.Parse(body), nil
}

func (p *provider) newRequest(ctx context.Context, out apiRequest) (*http.Request, error) {
	key, err := p.key(ctx)
	if err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(key) {
		return nil, newError(Rejected, "the key of %s holds a line break or another control character", p.name)
	}
	method := http.MethodPost
	if out.body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, p.base.JoinPath(out.path).String(), bytes.NewReader(out.body))
	if err != nil {
		return nil, newError(Rejected, "the base URL of %s is not valid", p.name)
	}
	maps.Copy(request.Header, out.header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "mcp-subagents")
	switch keyHeader := formats()[p.api].keyHeader; {
	case key == "":
	case keyHeader != "":
		request.Header.Set(keyHeader, key)
	case p.name == azure && p.settings.APIKeyCommand == "": // a command gives an Entra token
		request.Header.Set("Api-Key", key)
	default:
		request.Header.Set("Authorization", "Bearer "+key)
	}
	maps.Copy(request.Header, p.header)
	return request, nil
}
