// Package vertex reaches Claude and Gemini on Google Cloud's Vertex AI. address.go says where a model is, and
// credentials.go gets tokens from the Application Default Credentials.
//
// If GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES lets it, Google's library runs a workload identity's program itself, with
// the server's whole environment.
package vertex

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/anthropic"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/gemini"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/ttl"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const howToSignIn = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"

type provider struct {
	cloud.Setup
	env      cloud.Variables
	identity *ttl.Cache[identity]
}

// NewProvider returns the provider, and reads no file.
func NewProvider(setup cloud.Setup) cloud.Provider {
	env := setup.Read(
		"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "GCE_METADATA_HOST",
		"GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_QUOTA_PROJECT",
		"GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION", "CLOUD_ML_REGION",
		"GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL",
	)
	return &provider{Setup: setup, env: env, identity: ttl.New[identity]()}
}

func (p *provider) SetupProblem() string {
	if p.env.First("GOOGLE_APPLICATION_CREDENTIALS", "GCE_METADATA_HOST") != "" {
		return ""
	}
	settings := filepath.Join(p.Home(), ".config")
	if runtime.GOOS == "windows" {
		settings = p.Getenv("APPDATA")
	}
	if filepath.IsAbs(settings) && cloud.HasFile(settings, "gcloud", "application_default_credentials.json") {
		return ""
	}
	return howToSignIn + "; for this machine's own service account, set MODEL to vertex"
}

func (p *provider) Regional(name string) bool { return p.location(publisherOf(name)) != global }

func (p *provider) Model(ctx context.Context, name string, options wire.Options) (llms.Model, string, error) {
	if strings.Contains(name, "/") {
		return nil, "", fault.New(fault.Rejected, "name a model of Claude or Gemini alone, as in vertex/%s", path.Base(name))
	}
	from := publisherOf(name)
	base, err := p.baseOf(ctx, from)
	if err != nil {
		return nil, "", err
	}
	endpoint := p.Endpoint
	endpoint.Base = base
	endpoint.Credentials = p
	if from.name == "google" {
		return cloud.WithRemedy(gemini.New(&endpoint, options), remedy), "gemini", nil
	}
	model := anthropic.NewOnCloud(&endpoint, options, &anthropic.Cloud{Version: "vertex-2023-10-16", Path: claudePath})
	return cloud.WithRemedy(model, remedy), "anthropic", nil
}

func claudePath(model string) string { return "models/" + url.PathEscape(model) + ":streamRawPredict" }

func remedy(failed *fault.Error) string {
	switch failed.Status {
	case http.StatusUnauthorized:
		return "To renew the credentials, " + howToSignIn + "."
	case http.StatusForbidden:
		return "The project needs billing and the Vertex AI API, and the account the role Vertex AI User."
	case http.StatusNotFound:
		return "Check that the model is enabled in the project's Model Garden, and offered in this location."
	}
	return ""
}
