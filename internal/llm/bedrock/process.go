package bedrock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// throughProcess returns the credentials of a profile whose chain of roles starts with a credential_process.
//
// That command runs like an api_key_command. The SDK would run it in the workspace, with every provider's key and with
// this process's standard input, which is the MCP connection, and would quote its output in an error.
func (p *provider) throughProcess(cfg aws.Config, profile *config.SharedConfig) aws.CredentialsProvider {
	if profile.Source != nil {
		cfg.Credentials = p.throughProcess(cfg, profile.Source)
	} else {
		cfg.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			return p.runProcess(ctx, profile.CredentialProcess)
		})
	}
	if profile.RoleARN == "" {
		return cfg.Credentials
	}
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), profile.RoleARN, func(options *stscreds.AssumeRoleOptions) {
		options.RoleSessionName = profile.RoleSessionName
		options.Duration = aws.ToDuration(profile.RoleDurationSeconds)
		if profile.ExternalID != "" {
			options.ExternalID = &profile.ExternalID
		}
	})
}

func (p *provider) runProcess(ctx context.Context, line string) (aws.Credentials, error) {
	output, err := p.RunCommand(ctx, line)
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("the credential_process failed: %w", err)
	}
	var printed processcreds.CredentialProcessResponse
	err = json.Unmarshal([]byte(output), &printed)
	p.Secrets.Add(printed.SecretAccessKey, printed.SessionToken)
	if err != nil || printed.Version != 1 || printed.AccessKeyID == "" || printed.SecretAccessKey == "" {
		return aws.Credentials{}, errors.New("the credential_process must print JSON with Version 1, AccessKeyId and SecretAccessKey")
	}
	return aws.Credentials{
		AccessKeyID: printed.AccessKeyID, SecretAccessKey: printed.SecretAccessKey, SessionToken: printed.SessionToken,
		CanExpire: printed.Expiration != nil, Expires: aws.ToTime(printed.Expiration),
	}, nil
}
