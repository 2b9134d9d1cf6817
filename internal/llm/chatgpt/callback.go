package chatgpt

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const callbackPath = "/auth/callback"

// callback takes the browser's answer to one sign-in.
type callback struct {
	url     string
	state   string
	server  *http.Server
	answers chan url.Values
}

// listen returns a callback on a free port. OpenAI takes any port, but no other host than 127.0.0.1.
func listen() (*callback, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("the sign-in needs a port on 127.0.0.1: %w", err)
	}
	c := &callback{url: "http://" + listener.Addr().String() + callbackPath, state: rand.Text(), answers: make(chan url.Values, 1)}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: time.Minute}
	go func() { _ = c.server.Serve(listener) }() // It ends with close.
	return c, nil
}

// ServeHTTP answers with fixed text, and never with anything from the request.
func (c *callback) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != callbackPath || !c.take(request.URL.Query()) {
		http.Error(w, "This is not the answer to the sign-in that mcp-subagents is waiting for.", http.StatusBadRequest)
		return
	}
	_, _ = io.WriteString(w, "mcp-subagents has OpenAI's answer. Close this page, and go back to the terminal.\n")
}

// take reports whether a query is the answer to this sign-in, and passes the first such on.
func (c *callback) take(query url.Values) bool {
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(c.state)) == 0 || (query.Get("code") == "" && !query.Has("error")) {
		return false
	}
	select {
	case c.answers <- query:
	default:
	}
	return true
}

// wait returns the answer, from the browser or from the person. The end of the person's input does not end the wait.
func (c *callback) wait(ctx context.Context, person Person) (url.Values, error) {
	go func() {
		for lines := bufio.NewScanner(person.Pasted); lines.Scan(); {
			line := strings.Trim(lines.Text(), " \t\r\"'")
			if address, err := url.Parse(line); err == nil && c.take(address.Query()) {
				return
			}
			if line != "" {
				person.WrongPaste()
			}
		}
	}()
	select {
	case answer := <-c.answers:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// close lets the browser have its page, but does not wait long for a connection that it has opened in advance.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = c.server.Shutdown(ctx)
	_ = c.server.Close()
}
