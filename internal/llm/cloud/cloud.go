// Package cloud holds what the providers share whose address and credentials come from a cloud's own library.
package cloud

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Provider is a cloud. It is safe for concurrent use, and does no work until it is asked for a model.
type Provider interface {
	// SetupProblem says how to give the cloud credentials, or returns "" if a variable or file shows that it has some.
	// It uses no network, so it cannot see the machine's own role.
	SetupProblem() string
	// Regional reports whether the settings, and not the model's name, tie a model to a region, where it costs more.
	Regional(name string) bool
	// Model returns the named model for one conversation, and the name of the API that it speaks.
	Model(ctx context.Context, name string, options wire.Options) (model llms.Model, api string, err error)
}

// Setup is what a Provider is made from.
type Setup struct {
	// Endpoint has a Base only if the user has set base_url. Its Credentials are the key that the user may have given the
	// provider, which beats the cloud's own.
	Endpoint wire.Endpoint
	Getenv   func(string) string
	// Secrets is given the cloud's credentials when they are first used. Until then they are the user's, who may pass
	// them to commands.
	Secrets *secret.Set
	// RunCommand runs a command of the user's that prints a credential, and returns its standard output.
	RunCommand func(ctx context.Context, line string) (string, error)
}

// Variables holds the values of environment variables.
type Variables map[string]string

// Read returns the named variables. A Provider reads all that it or its library heeds when it is made, because that is how
// the install command learns which ones a client must pass on.
func (s Setup) Read(names ...string) Variables {
	variables := Variables{}
	for _, name := range names {
		variables[name] = strings.TrimSpace(s.Getenv(name))
	}
	return variables
}

// First returns the value of the first of the variables that has one.
func (v Variables) First(names ...string) string {
	for _, name := range names {
		if v[name] != "" {
			return v[name]
		}
	}
	return ""
}

// Home returns the user's home directory, or "".
func (s Setup) Home() string {
	if runtime.GOOS == "windows" {
		return s.Getenv("USERPROFILE")
	}
	return s.Getenv("HOME")
}

// UseKey authorizes a request with the user's key, and reports whether that, or a header of the user's, has settled it.
func (s Setup) UseKey(request *http.Request) (settled bool, err error) {
	err = s.Endpoint.Credentials.Authorize(request)
	return err != nil || request.Header.Get("Authorization") != "", err
}

// HasKey reports whether UseKey settles every request.
func (s Setup) HasKey(ctx context.Context) (bool, error) {
	request := (&http.Request{Header: http.Header{}}).WithContext(ctx)
	maps.Copy(request.Header, s.Endpoint.Header)
	return s.UseKey(request)
}

// HasFile reports whether the path with these elements exists.
func HasFile(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

var regionName = text.Regexp(`^[a-z][a-z0-9-]*$`)

// IsRegion reports whether a name has the form of a region's, so that it can be part of a host's name.
func IsRegion(name string) bool { return regionName().MatchString(name) }

// Lifetime returns how long to use credentials before they are fetched again. A zero time means that they do not expire.
func Lifetime(expires time.Time) time.Duration {
	if expires.IsZero() {
		return time.Hour
	}
	left := time.Until(expires)
	return left - min(left/2, 5*time.Minute)
}

// WithRemedy returns a model that adds what remedy says of a failure, if anything, to the failure's message.
func WithRemedy(model llms.Model, remedy func(*fault.Error) string) wire.ModelFunc {
	return func(ctx context.Context, messages []llms.MessageContent, options []llms.CallOption) (*llms.ContentResponse, error) {
		response, err := model.GenerateContent(ctx, messages, options...)
		if failed, ok := errors.AsType[*fault.Error](err); ok && remedy(failed) != "" {
			failed.Message = strings.TrimRight(failed.Message, ". ") + ". " + remedy(failed)
		}
		return response, err
	}
}
