package endpoint

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

func TestOneUserCannotTakeTheWholeServer(t *testing.T) {
	large := `{"text":"` + strings.Repeat("x", 100<<10) + `"}`
	for name, test := range map[string]struct {
		sse       bool
		arguments string
		taken     int64 // of the quota, before the calls
		fit       int
	}{
		"many calls":        {false, "{}", 0, 2045}, // their bodies take the room of three
		"many calls by SSE": {true, "{}", 0, 2044},  // and the stream that of one
		"large calls":       {false, large, 127 << 20, 6},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend := newScripted()
				handler := newTestHandler(t, backend, twoUsers())
				serve := func(method, path, body, who string) *httptest.ResponseRecorder {
					w := httptest.NewRecorder()
					r := newRequest(t.Context(), method, "http://localhost"+path, body, who)
					r.ContentLength = -1
					handler.ServeHTTP(w, r)
					return w
				}
				quota := handler.service.userNamed("ada").quota
				quota.TryAcquire(test.taken)
				path := "/mcp"
				if test.sse {
					stream := httptest.NewRecorder()
					go handler.ServeHTTP(stream, newRequest(t.Context(), http.MethodGet, "http://localhost/sse", "", asAda))
					synctest.Wait()
					path = strings.Fields(stream.Body.String())[3]
				}
				call := toolCall(1, "Hold", test.arguments)
				for range test.fit {
					go serve(http.MethodPost, path, call, asAda)
					synctest.Wait()
				}
				equal(t, "calls under way", len(backend.calls), test.fit)
				refused := serve(http.MethodPost, path, call, asAda)
				equal(t, "one more", refused.Code, http.StatusTooManyRequests)
				equal(t, "Retry-After", refused.Header().Get("Retry-After"), "1")
				contains(t, serve(http.MethodPost, "/mcp", toolCall(1, "Echo", "{}"), asBob).Body.String(), "for bob")
				if test.taken > 0 { // there is room for the request, and not for its body
					quota.Release(requestCost)
					equal(t, "one that outgrows the quota", serve(http.MethodPost, path, call, asAda).Code, http.StatusTooManyRequests)
				}

				close(backend.release)
				synctest.Wait()
				contains(t, serve(http.MethodPost, "/mcp", call, asAda).Body.String(), "for ada")
				quota.Release(max(test.taken-requestCost, 0))
				handler.Close()
				synctest.Wait()
				for _, name := range []string{"ada", "bob"} {
					equal(t, name+" has all of the quota back", handler.service.userNamed(name).quota.TryAcquire(userQuota), true)
				}
			})
		})
	}
}
