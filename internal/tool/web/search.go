package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	maxHits  = 10
	maxQuery = 400 // Brave's limit
)

// Engine is a search service.
type Engine struct {
	Name string // "searxng" or "brave"
	URL  string // with or without the path of its search; Brave has a default
	Key  string // Brave's subscription token
}

type searchArgs struct {
	Query string `json:"query"`
	// These are Claude Code's.
	AllowedDomains []string `json:"allowed_domains,omitempty" unlisted:"true"`
	BlockedDomains []string `json:"blocked_domains,omitempty" unlisted:"true"`
}

// excludes reports whether the call's lists of domains, which cover their subdomains, rule out a hit.
func (in searchArgs) excludes(h hit) bool {
	address, err := url.Parse(h.URL)
	covers := func(domain string) bool {
		return err == nil && strings.HasSuffix("."+strings.ToLower(address.Hostname()), "."+strings.ToLower(strings.TrimLeft(domain, "*.")))
	}
	return slices.ContainsFunc(in.BlockedDomains, covers) || (len(in.AllowedDomains) > 0 && !slices.ContainsFunc(in.AllowedDomains, covers))
}

// Search returns WebSearch.
func Search(engine Engine) tool.Tool {
	const description = "Search the web with a few keywords. Gives titles, addresses and excerpts; read a page with WebFetch before you rely on it."
	return tool.New("WebSearch", description, tool.ReadOnly, func(call tool.Call, in searchArgs) (policy.Action, tool.Run, error) {
		query := strings.TrimSpace(in.Query)
		if query == "" || len([]rune(query)) > maxQuery {
			return policy.Action{}, nil, fmt.Errorf(`argument "query" must have 1 to %d characters`, maxQuery)
		}
		return policy.Action{Kind: policy.Search, Target: query}, func(ctx context.Context) (tool.Result, error) {
			ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errTimeout)
			defer cancel()
			hits, err := engine.search(ctx, query)
			if err != nil {
				return tool.Result{}, fmt.Errorf("the search with %s failed: %w", engine.Name, withoutURL(err))
			}
			return tool.Result{Text: formatHits(slices.DeleteFunc(hits, in.excludes), call.Limit)}, nil
		}, nil
	})
}

// hit is one result of either engine.
type hit struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content"`     // SearXNG: text
	Description string `json:"description"` // Brave: text with HTML entities
}

func (e Engine) request(ctx context.Context, query string) (*http.Request, error) {
	address, path := e.URL, "/search"
	values := url.Values{"q": {query}, "format": {"json"}}
	header := http.Header{"Accept": {"application/json"}, "User-Agent": {userAgent}}
	if e.Name == "brave" {
		address, path = cmp.Or(e.URL, "https://api.search.brave.com"), "/res/v1/web/search"
		values = url.Values{"q": {query}, "count": {fmt.Sprint(maxHits)}, "text_decorations": {"false"}}
		header.Set("X-Subscription-Token", e.Key)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.URL.Path = strings.TrimSuffix(strings.TrimRight(request.URL.Path, "/"), path) + path
	request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+values.Encode(), "&")
	return request, nil
}

func (e Engine) search(ctx context.Context, query string) ([]hit, error) {
	request, err := e.request(ctx, query)
	if err != nil {
		return nil, err
	}
	// A redirect could take the key, or a request that no rule has allowed, anywhere.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK {
		return nil, fmt.Errorf("it answered %d %s; %s", status, http.StatusText(status), e.remedy(status))
	}
	var answer struct {
		Results []hit `json:"results"`
		Web     struct {
			Results []hit `json:"results"`
		} `json:"web"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(&answer); err != nil {
		return nil, cmp.Or(context.Cause(ctx), errors.New("its answer is no list of results; check the url under web_search"))
	}
	return append(answer.Results, answer.Web.Results...), nil
}

func (e Engine) remedy(status int) string {
	switch {
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return "try again later, one search at a time"
	case e.Name == "brave":
		return "check the key in BRAVE_API_KEY, or in the variable that web_search.api_key_env names"
	case status == http.StatusForbidden:
		return "add json to search.formats in SearXNG's settings.yml"
	}
	return "check the url under web_search"
}

func formatHits(hits []hit, limit int) string {
	var out strings.Builder
	for i, hit := range hits[:min(len(hits), maxHits)] {
		entry := fmt.Sprintf("%d. %s\n%s\n%s\n\n", i+1, text.Line(html.UnescapeString(hit.Title), 200), text.Line(hit.URL, maxURL),
			text.Line(hit.Content+html.UnescapeString(hit.Description), 500))
		if i > 0 && out.Len()+len(entry) > limit {
			break
		}
		out.WriteString(entry)
	}
	return text.Shorten(cmp.Or(strings.TrimSpace(out.String()), "No results. Try other words."), limit)
}
