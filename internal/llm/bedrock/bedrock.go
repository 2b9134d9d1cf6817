// Package bedrock reaches Claude on Amazon Bedrock, through InvokeModelWithResponseStream. The AWS SDK reads the user's
// settings (address.go), finds credentials and signs with them (credentials.go), and decodes the stream (stream.go).
// process.go runs a profile's credential_process.
package bedrock

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/anthropic"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/ttl"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type provider struct {
	cloud.Setup
	env cloud.Variables

	settings    *ttl.Cache[settings]
	credentials *ttl.Cache[aws.Credentials]
	// hadRole says that the instance metadata service has given credentials, so that its silence is only temporary.
	hadRole atomic.Bool
}

// NewProvider returns the provider, and reads no file.
func NewProvider(setup cloud.Setup) cloud.Provider {
	env := setup.Read(
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "AWS_EC2_METADATA_DISABLED",
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_USE_FIPS_ENDPOINT", "AWS_CA_BUNDLE",
		"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL",
	)
	return &provider{Setup: setup, env: env, settings: ttl.New[settings](), credentials: ttl.New[aws.Credentials]()}
}

func (p *provider) SetupProblem() string {
	if p.env.First("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return ""
	}
	if home := p.Home(); home != "" && (cloud.HasFile(home, ".aws", "config") || cloud.HasFile(home, ".aws", "credentials")) {
		return ""
	}
	return "run `aws configure`, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK; for this machine's own role, set MODEL to bedrock"
}

// Regional is false, because the name of an inference profile says whether it is global.
func (p *provider) Regional(string) bool { return false }

func (p *provider) Model(ctx context.Context, name string, options wire.Options) (llms.Model, string, error) {
	settings, err := p.settings.Get(ctx, func() (settings, time.Duration, error) { return p.loadSettings(ctx) })
	if err != nil {
		return nil, "", err
	}
	// An ARN does not say whose model it is, and a gateway has names of its own.
	if settings.base == nil && !arn.IsARN(name) && !strings.Contains(name, "claude") {
		return nil, "", fault.New(fault.Rejected, "only Claude runs on bedrock: name one of its models or inference profiles, or an ARN")
	}
	region, err := p.regionOf(ctx, name, settings)
	if err != nil {
		return nil, "", err
	}
	endpoint := p.Endpoint
	endpoint.Client = settings.client
	endpoint.Base = settings.baseIn(region)
	endpoint.Credentials = signer{provider: p, region: region, v4: v4.NewSigner()}
	endpoint.Frames = frames
	model := anthropic.NewOnCloud(&endpoint, options, &anthropic.Cloud{Version: "bedrock-2023-05-31", Path: path, StreamInPath: true})
	return cloud.WithRemedy(model, remedy), "anthropic", nil
}

// path keeps a name in one segment, although an ARN has colons and slashes.
func path(model string) string {
	return "model/" + httpbinding.EscapePath(model, true) + "/invoke-with-response-stream"
}

func remedy(failed *fault.Error) string {
	switch {
	case strings.Contains(failed.Message, "Signature expired"), strings.Contains(failed.Message, "Signature not yet current"):
		return "Set this machine's clock right."
	case refusesCredentials(failed):
		return "Renew the credentials, as with `aws sso login` or `aws configure`, or give a valid Bedrock API key."
	case failed.Status == http.StatusForbidden:
		return "The account needs access to the model, and the permission bedrock:InvokeModelWithResponseStream."
	case strings.Contains(failed.Message, "on-demand throughput"):
		return "An inference profile's name is the model's with global., us. or eu. in front."
	}
	return ""
}
