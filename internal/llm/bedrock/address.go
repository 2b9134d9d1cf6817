package bedrock

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	serviceID = "Bedrock Runtime"
	// settingsTTL is how soon new conversations see a change to the AWS files.
	settingsTTL = time.Minute
)

// sdkConfig is what the SDK makes of the user's variables and files.
type sdkConfig struct {
	aws.Config
	env     config.EnvConfig
	profile config.SharedConfig
}

// loadConfig reads the variables and files afresh, and fetches no credentials.
func loadConfig(ctx context.Context, options ...func(*config.LoadOptions) error) (sdkConfig, error) {
	// Model calls have retries of their own.
	options = append(options, config.WithRetryMaxAttempts(1), config.WithLogger(logging.Nop{}))
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return sdkConfig{}, fault.New(fault.Rejected, "the AWS settings cannot be used: %v. Check AWS_PROFILE and ~/.aws/config.", err)
	}
	loaded := sdkConfig{Config: cfg}
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			loaded.env = source
		case config.SharedConfig:
			loaded.profile = source
		}
	}
	return loaded, nil
}

// usesSource reports whether the credentials, or those with which their role is assumed, come from a source.
func (c sdkConfig) usesSource(source aws.CredentialSource) bool {
	chain, ok := c.Credentials.(aws.CredentialProviderSource)
	return ok && slices.Contains(chain.ProviderSources(), source)
}

// endpointURL returns the configured address of the service, or "". The order is that of the SDK's own clients.
func (c sdkConfig) endpointURL(ctx context.Context) string {
	if ignore, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, c.ConfigSources); ignore {
		return ""
	}
	fromEnv, _, _ := c.env.GetServiceBaseEndpoint(ctx, serviceID) // Neither can fail.
	fromProfile, _, _ := c.profile.GetServiceBaseEndpoint(ctx, serviceID)
	return cmp.Or(fromEnv, c.env.BaseEndpoint, fromProfile, c.profile.BaseEndpoint)
}

// settings say where Bedrock is reached.
type settings struct {
	sdkConfig
	base   *url.URL // nil unless the user has set one
	client *http.Client
}

func (p *provider) loadSettings(ctx context.Context) (settings, time.Duration, error) {
	cfg, err := loadConfig(ctx)
	if err != nil {
		return settings{}, 0, err
	}
	loaded := settings{sdkConfig: cfg, base: p.Endpoint.Base, client: p.Endpoint.Client}
	if address := cmp.Or(p.env["ANTHROPIC_BEDROCK_BASE_URL"], cfg.endpointURL(ctx)); loaded.base == nil && address != "" {
		if loaded.base = wire.ParseURL(address); loaded.base == nil {
			return settings{}, 0, fault.New(fault.Rejected, "set ANTHROPIC_BEDROCK_BASE_URL or the AWS endpoint URL to an http or https URL")
		}
	}
	if own, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok && cmp.Or(cfg.env.CustomCABundle, cfg.profile.CustomCABundle) != "" {
		loaded.client = wire.NewClient()
		if transport, ok := loaded.client.Transport.(*http.Transport); ok {
			transport.TLSClientConfig = &tls.Config{RootCAs: own.GetTransport().TLSClientConfig.RootCAs}
		}
	}
	return loaded, settingsTTL, nil
}

// regionalHost matches Bedrock's own hosts, those of VPC endpoints too.
var regionalHost = text.Regexp(`(?:^|\.)bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.|api\.aws$)`)

// regionOf returns the region in which a model is called. A host or an ARN works only in the region that it names.
func (p *provider) regionOf(ctx context.Context, model string, s settings) (string, error) {
	region := s.Region
	if resource, err := arn.Parse(model); err == nil {
		region = cmp.Or(resource.Region, region)
	}
	if s.base != nil {
		if match := regionalHost().FindStringSubmatch(s.base.Hostname()); match != nil {
			region = match[1]
		}
	}
	if region == "" {
		return p.defaultRegion(ctx, s)
	}
	if !cloud.IsRegion(region) {
		return "", fault.New(fault.Rejected, "%q is no AWS region: set AWS_REGION to one such as us-east-1", region)
	}
	return region, nil
}

// defaultRegion returns the machine's own region if its role is what signs. No region is guessed, since that decides where
// the user's code is sent. It returns "" for a gateway that takes a key, and so needs none.
func (p *provider) defaultRegion(ctx context.Context, s settings) (string, error) {
	keyed, err := p.HasKey(ctx)
	if err != nil || (keyed && s.base != nil) {
		return "", err
	}
	if !keyed && s.usesSource(aws.CredentialSourceIMDS) {
		found, err := imds.NewFromConfig(s.Config).GetRegion(ctx, nil)
		if err != nil {
			return "", p.credentialsError(s.sdkConfig, err)
		}
		return found.Region, nil
	}
	return "", fault.New(fault.Rejected, "no AWS region is set: set AWS_REGION, or region in ~/.aws/config, to one such as us-east-1")
}

// baseIn returns the base URL for a region.
func (s settings) baseIn(region string) *url.URL {
	if s.base != nil {
		return s.base
	}
	service := "bedrock-runtime"
	if cmp.Or(s.env.UseFIPSEndpoint, s.profile.UseFIPSEndpoint) == aws.FIPSEndpointStateEnabled {
		service += "-fips"
	}
	domain := "amazonaws.com"
	if strings.HasPrefix(region, "eusc-") { // the European Sovereign Cloud
		domain = "amazonaws.eu"
	}
	return &url.URL{Scheme: "https", Host: service + "." + region + "." + domain, Path: "/"}
}
