package web

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestSearch(t *testing.T) {
	const query = "a&b #c=é"
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch values := r.URL.Query(); {
		case values.Get("q") != query:
			_, _ = io.WriteString(w, "{}")
		case r.URL.Path == "/sub/search" && values.Get("format") == "json":
			_, _ = io.WriteString(w, `{"results": [{"title": "It's\nhere", "url": "https://a.example/", "content": "x & y"}]}`)
		case r.URL.Path == "/res/v1/web/search" && r.Header.Get("X-Subscription-Token") == "key":
			_, _ = io.WriteString(w, `{"web": {"results": [{"title": "It&#x27;s here", "url": "https://a.example/", "description": "x &amp; y"}]}}`)
		case r.URL.Path == "/page/search":
			_, _ = io.WriteString(w, "<html>")
		case r.URL.Path == "/moved/search":
			http.Redirect(w, r, "/sub/search?"+r.URL.RawQuery, http.StatusFound)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for _, engine := range []Engine{{"searxng", site + "/sub/", ""}, {"searxng", site + "/sub/search", ""}, {"brave", site, "key"}} {
		if got, err := run(t.Context(), Search(engine), nil, "query", query); got != "1. It's here\nhttps://a.example/\nx & y" {
			t.Errorf("%v gave %q, %v", engine, got, err)
		}
		if got, err := run(t.Context(), Search(engine), nil, "query", "other"); !strings.HasPrefix(got, "No results") {
			t.Errorf("%v gave %q, %v", engine, got, err)
		}
		_, err := run(t.Context(), Search(engine), nil, "query", " ")
		wantError(t, err, `"query"`)
	}
	for engine, want := range map[Engine]string{
		{"searxng", site, ""}: "search.formats", {"brave", site, "wrong"}: "BRAVE_API_KEY",
		{"searxng", site + "/page", ""}: "no list of results", {"searxng", site + "/moved", ""}: "302",
	} {
		_, err := run(t.Context(), Search(engine), nil, "query", query)
		wantError(t, err, want)
	}
}

func TestSearchKeepsToTheDomainsOfACall(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results": [{"title": "A", "url": "https://docs.a.example/"}, {"title": "B", "url": "https://ba.example/"}]}`)
	})
	for argument, want := range map[string]string{
		"allowed_domains": "1. A\nhttps://docs.a.example/", "blocked_domains": "1. B\nhttps://ba.example/",
	} {
		t.Run(argument, func(t *testing.T) {
			call := tool.Call{Arguments: []byte(`{"query": "q", "` + argument + `": ["A.example"]}`), Limit: 1000}
			_, search, err := Search(Engine{Name: "searxng", URL: site}).Prepare(t.Context(), call)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := search(t.Context()); got.Text != want {
				t.Errorf("got %q, %v", got.Text, err)
			}
		})
	}
}

func TestBraveHasADefaultAddress(t *testing.T) {
	request, err := Engine{Name: "brave"}.request(t.Context(), "a")
	if err != nil || request.URL.String() != "https://api.search.brave.com/res/v1/web/search?count=10&q=a&text_decorations=false" {
		t.Error(request, err)
	}
}
