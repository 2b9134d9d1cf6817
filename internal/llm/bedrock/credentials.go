package bedrock

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// fetchTimeout is long enough for a person to unlock what a credential_process asks.
const fetchTimeout = 2 * time.Minute

// signer implements wire.Credentials for one region.
type signer struct {
	*provider
	region string
	v4     *v4.Signer
}

// Authorize signs a request with Signature Version 4, unless the user has given a key.
func (s signer) Authorize(request *http.Request) error {
	if settled, err := s.UseKey(request); settled {
		return err
	}
	ctx := request.Context()
	credentials, err := s.credentials.Get(ctx, func() (aws.Credentials, time.Duration, error) { return s.fetch(ctx, s.region) })
	if err != nil {
		return err
	}
	body, err := request.GetBody()
	if err != nil {
		return err
	}
	defer body.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, body); err != nil {
		return err
	}
	return s.v4.SignHTTP(ctx, credentials, request, hex.EncodeToString(hash.Sum(nil)), "bedrock", s.region, time.Now())
}

// Renew has the credentials found again, since a sign-in may have written new ones to the user's files.
func (s signer) Renew(ctx context.Context, refusal *fault.Error) bool {
	if !refusesCredentials(refusal) {
		return false
	}
	if keyed, _ := s.HasKey(ctx); keyed { // Its error would come again.
		return s.Endpoint.Credentials.Renew(ctx, &fault.Error{Status: http.StatusUnauthorized})
	}
	s.credentials.Invalidate(ctx)
	return true
}

var badCredentials = text.Regexp(`(?i)expired|security token|signature|api key`)

// refusesCredentials tells credentials that are not valid from ones that lack a permission. AWS answers 403 to both.
func refusesCredentials(failed *fault.Error) bool {
	return failed.Status == http.StatusUnauthorized ||
		(failed.Status == http.StatusForbidden && badCredentials().MatchString(failed.Message))
}

// fetch asks the SDK's chain for credentials. It assumes a role in region unless the user has set one.
func (p *provider) fetch(ctx context.Context, region string) (aws.Credentials, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	cfg, err := loadConfig(ctx, config.WithDefaultRegion(region))
	if err != nil {
		return aws.Credentials{}, 0, err
	}
	p.Secrets.Add(cfg.env.ContainerAuthorizationToken)
	for profile := &cfg.profile; profile != nil; profile = profile.Source {
		p.Secrets.Add(profile.Credentials.SecretAccessKey, profile.Credentials.SessionToken)
	}
	source := cfg.Credentials
	if cfg.usesSource(aws.CredentialSourceProcess) {
		source = p.throughProcess(cfg.Config, &cfg.profile)
	}
	credentials, err := source.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, 0, p.credentialsError(cfg, err)
	}
	p.Secrets.Add(credentials.SecretAccessKey, credentials.SessionToken)
	p.hadRole.Store(cfg.usesSource(aws.CredentialSourceIMDS))
	if !credentials.CanExpire {
		credentials.Expires = time.Time{}
	}
	return credentials, cloud.Lifetime(credentials.Expires), nil
}

// credentialsError says why the chain gave no credentials, and what to do.
func (p *provider) credentialsError(cfg sdkConfig, err error) *fault.Error {
	_, network := errors.AsType[*url.Error](err)
	temporary := network || errors.Is(err, context.DeadlineExceeded) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
	profile := cmp.Or(cfg.profile.Profile, config.DefaultSharedConfigProfile)
	var advice string
	switch {
	case cfg.usesSource(aws.CredentialSourceIMDS) && !p.hadRole.Load(): // the chain's last resort, which most machines lack
		return fault.New(fault.Rejected, "no AWS credentials were found: run `aws configure`, or set AWS_PROFILE or "+
			"AWS_BEARER_TOKEN_BEDROCK. This machine's role was tried last: %v", err)
	case temporary:
		return fault.New(fault.Unreachable, "the AWS credentials could not be fetched: %v", err)
	case cfg.usesSource(aws.CredentialSourceSSO), cfg.usesSource(aws.CredentialSourceSSOLegacy):
		advice = "Run `aws sso login --profile " + profile + "`."
	case cfg.usesSource(aws.CredentialSourceLogin):
		advice = "Run `aws login --profile " + profile + "`."
	default:
		advice = "Check them with `aws sts get-caller-identity`."
	}
	return fault.New(fault.Rejected, "the AWS credentials cannot be used: %v. %s", err, advice)
}
