// Package dashboard serves the pages on which a person watches and steers a team.
//
// Every page is at the handler's root and differs by its query, so that all links are relative and hold behind a proxy.
// Pages are trees of gomponents nodes, which escape all text and attributes. html/template would make the linker keep
// every exported method of the program, which costs each process megabytes whether or not it serves a page.
package dashboard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const (
	longPollTimeout = 20 * time.Second       // well within the time-outs of proxies
	pollPace        = 100 * time.Millisecond // the least time from one rendering to the next, as in live.js
	lingering       = 5 * time.Second        // how long a rendering may go on for a browser that has left
)

// Options is what a dashboard shows, and to whom.
type Options struct {
	Team *team.Service
	// Person returns who makes a request. The dashboard does no authentication, so it must be mounted behind a check
	// of the user and of the origin.
	Person func(context.Context) team.Caller
	// Session, if set, reports whether a request was admitted by a cookie, which a POST to "sign-out" ends, and whether
	// that has happened since.
	Session func(context.Context) (has, ended bool)
	// Everywhere shows the person's teams in all workspaces, and not only the current one.
	Everywhere bool
	// Woken, if set, is called after an action that may let an agent of this workspace go on.
	Woken func(workspace string)
	// Home is shown as ~ in the path of a workspace.
	Home string
}

type dashboard struct {
	Options
	assetVersion func() string
	refusedWork  sync.Map // see offersForce
}

// New returns the handler for "/".
func New(options Options) http.Handler {
	d := &dashboard{Options: options, assetVersion: sync.OnceValue(digestOfAssets)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", d.show)
	mux.HandleFunc("POST /{$}", d.act)
	mux.HandleFunc("GET /text", d.showText)
	mux.HandleFunc("GET /table.csv", d.sendCSV)
	mux.HandleFunc("GET /assets/{version}/{name}", d.showAsset)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func etag(content []byte) string {
	return fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
}

// show answers with a page. This is also how pages update: the script sends the ETag that it has, and the request is
// held as a long poll until the page differs or longPollTimeout has passed.
func (d *dashboard) show(w http.ResponseWriter, r *http.Request) {
	poll, cancel := context.WithTimeout(r.Context(), longPollTimeout)
	defer cancel()
	changes, unsubscribe := d.Team.DB.Subscribe(db.Anything)
	defer unsubscribe()
	rendering, stop := linger(r.Context())
	defer stop()
	r = r.WithContext(rendering)
	for poll.Err() == nil {
		began := time.Now()
		p := d.page(r, notice{text: confirmation(r.URL.Query().Get("did"))})
		if p.frame.sessionEnded {
			http.Error(w, "You are signed out.", http.StatusUnauthorized)
			return
		}
		body := render(p)
		if etag(body) != r.Header.Get("If-None-Match") {
			send(w, p.status, body)
			return
		}
		// However often the store changes, a long poll sleeps at least as long as it took to render.
		busy := time.Since(began)
		wait(poll, max(pollPace-busy, busy), nil)
		wait(poll, p.pollInterval-time.Since(began), changes)
	}
	w.WriteHeader(http.StatusNotModified)
}

// linger returns a context that ends a while after a request's. A browser drops its long poll at every click on a link, and a
// query that is cut short costs its connection to PostgreSQL, which is far more than the rest of the page.
func linger(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	context.AfterFunc(request, func() {
		wait(ctx, lingering, nil)
		cancel()
	})
	return ctx, cancel
}

// wait returns after the limit, on an event, or when ctx is done.
func wait(ctx context.Context, limit time.Duration, event <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-time.After(limit):
	case <-event:
	}
}

func render(p *page) []byte {
	var body bytes.Buffer
	_ = p.document().Render(&body) // a buffer takes every write
	return body.Bytes()
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("ETag", etag(body))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// sendText answers with plain text, or with the error if there is one.
func (d *dashboard) sendText(w http.ResponseWriter, body string, err error) {
	if err != nil {
		http.Error(w, d.errorSentence(err), statusOf(err, http.StatusConflict))
		return
	}
	w.Header().Set("Content-Type", plainText)
	_, _ = io.WriteString(w, body)
}
