package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const ownHost = "WebFetch(domain:127.0.0.1)"

func guardWith(mode policy.Mode, allow, deny []string) *policy.Guard {
	allowed, _ := policy.ParseRules(allow)
	denied, _ := policy.ParseRules(deny)
	return &policy.Guard{Chain: []policy.Context{{Mode: mode, Allow: allowed, Deny: denied}}, Resolve: fsx.RealPath}
}

func run(ctx context.Context, t tool.Tool, guard *policy.Guard, argument, value string) (string, error) {
	arguments, _ := json.Marshal(map[string]string{argument: value})
	_, run, err := t.Prepare(ctx, tool.Call{Arguments: arguments, Guard: guard, Limit: 2000})
	if err != nil {
		return "", err
	}
	result, err := run(ctx)
	return result.Text, err
}

func fetch(t *testing.T, address string) (string, error) {
	return run(t.Context(), Fetch(), guardWith(policy.Default, []string{ownHost}, nil), "url", address)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func servePage(t *testing.T, contentType, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	})
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestLoopbackNeedsARuleThatNamesIt(t *testing.T) {
	var hits atomic.Int32
	inner := serve(t, func(w http.ResponseWriter, _ *http.Request) { hits.Add(1); _, _ = io.WriteString(w, "inner") })
	byName := strings.Replace(inner, "127.0.0.1", "localhost", 1)
	outer := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, byName, http.StatusFound) })
	const named = "WebFetch(domain:localhost)"
	for _, c := range []struct {
		guard         *policy.Guard
		address, want string
	}{
		{guardWith(policy.Bypass, []string{"WebFetch"}, nil), inner, ownHost},
		{guardWith(policy.Bypass, []string{ownHost}, nil), byName, named},
		{guardWith(policy.Bypass, []string{ownHost}, nil), outer, named},
		{guardWith(policy.Default, []string{ownHost}, nil), outer, "call WebFetch with " + byName},
		{guardWith(policy.Bypass, []string{ownHost, named}, []string{named}), outer, "which is refused"},
	} {
		_, err := run(t.Context(), Fetch(), c.guard, "url", c.address)
		wantError(t, err, c.want)
	}
	if hits.Load() != 0 {
		t.Error("a refused request was sent")
	}
	got, err := run(t.Context(), Fetch(), guardWith(policy.Default, []string{ownHost, named}, nil), "url", outer)
	if got != "[Redirected to "+byName+"]\ninner" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAProxyIsUsedButPrivateAddressesStayRefused(t *testing.T) {
	proxy, _ := url.Parse(servePage(t, "text/plain", "by proxy"))
	tool, site := fetchTool(http.ProxyURL(proxy)), servePage(t, "text/plain", "direct")
	_, err := run(t.Context(), tool, guardWith(policy.Bypass, nil, nil), "url", site)
	wantError(t, err, "loopback")
	if got, err := run(t.Context(), tool, guardWith(policy.Default, []string{ownHost}, nil), "url", site); got != "by proxy" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPages(t *testing.T) {
	late := "<!--" + strings.Repeat(" ", 2000) + "-->"
	for _, c := range []struct{ contentType, body, want string }{
		{"text/html; charset=ISO-8859-1", "<style>p{}</style><script>x()</script><h2>Cr\xe8me</h2>", "## Crème"},
		{"text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "日本"},
		{"text/html", "<p>crème", "crème"},
		{"text/html", late + "<p>crème", "crème"},
		{"text/html", "<meta charset=utf-8>" + late + "<p>crème", "crème"},
		{"text/html; charset=utf-8", late + "<p>crème", "crème"},
		{"text/html", late + "<p>cr\xe8me", "crème"}, // HTML's default is windows-1252
		{"text/html", "\uFEFF<p>crème", "crème"},
		{"text/plain; charset=ISO-8859-1", "cr\xe8me", "crème"},
		{"text/plain", "cr\xe8me", "crème"},
		{"application/json", strings.Repeat(" ", 1500) + `"é"`, strings.Repeat(" ", 1500) + `"é"`},
		{"text/plain", "\xff\xfea\x00\xe9\x00", "aé"},
		{"application/json", `{"a": "<b>é"}`, `{"a": "<b>é"}`},
		{"", "<html><nav>menu</nav><p>text<svg><text>icon</text></svg>", "text\n\nmenu"},
		{"text/html", `<a href="b?c">link</a><img src="data:image/png;base64,AAAA"><pre><code>if a < b {` + "\n\tx\n}</code></pre>",
			"[link](SITE/docs/b?c)\n\n```\nif a < b {\n\tx\n}\n```"},
		{"text/html", "<p>a<table><tr><th>k<th>v<tr><td colspan=999999999><b>1</b><td>2</table>b", "a\n\n| k | v |\n| **1** | 2 |\n\nb"},
		{"text/html", "<table><tr><td><h1>a</h1><p>b<td>c</table>", "# a\n\nb\n\nc"},
		{"text/html", strings.Repeat("<blockquote>", 300) + "a", strings.Repeat("> ", maxIndent) + "a"},
		{"text/html", "<p>__init__ and *args*", "__init__ and *args*"},
		{"text/html", "<script>app()</script>", "The page has no text; it may need JavaScript."},
	} {
		site := servePage(t, c.contentType, c.body)
		if got, err := fetch(t, site+"/docs/a#top"); got != strings.ReplaceAll(c.want, "SITE", site) {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
}

func TestALongPageComesInParts(t *testing.T) {
	page := strings.Repeat("日本語 ", 700)
	site, got := servePage(t, "text/plain", page), ""
	for offset, more := 0, true; more; {
		text, err := fetch(t, fmt.Sprintf("%s#offset=%d", site, offset))
		if err != nil || len(text) > 2000 {
			t.Fatal(len(text), err)
		}
		text, footer, found := strings.Cut(text, "\n[")
		_, number, _ := strings.Cut(footer, "#offset=")
		_, _ = fmt.Sscanf(number, "%d", &offset)
		got, more = got+text, found
	}
	if got != page {
		t.Errorf("the parts hold %d of %d bytes", len(got), len(page))
	}
}

func TestAnEndlessPageEnds(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "text/plain")
		for packed, err := gzip.NewWriter(w), error(nil); err == nil; err = packed.Flush() {
			_, _ = io.WriteString(packed, strings.Repeat("a", 1<<16))
		}
	})
	if got, err := fetch(t, fmt.Sprint(site, "#offset=", maxBody-1)); got != "a\n[Only the first 4 MiB were fetched.]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFetchFailures(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/file":
			http.Redirect(w, r, "file:///notes", http.StatusFound)
		case "/zip":
			_, _ = io.WriteString(w, "PK\x03\x04\x00")
		case "/stuck":
			cancel()
			<-r.Context().Done()
		default:
			http.Error(w, "moved away", http.StatusNotFound)
		}
	})
	for address, want := range map[string]string{
		site + "/loop": "10 times", site + "/file": "no http", site + "/zip": "application/zip", site + "/x": "404 Not Found. moved away",
		"file:///notes": `"url"`, "": `"url"`, "http://": `"url"`,
	} {
		_, err := fetch(t, address)
		wantError(t, err, want)
	}
	_, err := run(ctx, Fetch(), guardWith(policy.Default, []string{ownHost}, nil), "url", site+"/stuck")
	wantError(t, err, "canceled")
}
