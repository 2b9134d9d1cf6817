package bedrock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/anthropic"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud/cloudtest"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const claude = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"

// fakeAWS is Bedrock, and the services that give credentials.
type fakeAWS struct {
	cloud.Setup
	*http.ServeMux
	answer string

	mu      sync.Mutex
	address string   // of the last call
	callers []string // of every call: the signer, or else the Authorization header
}

func start(t *testing.T, variables ...string) *fakeAWS {
	f := &fakeAWS{ServeMux: http.NewServeMux(), answer: cloudtest.Chunks(cloudtest.ClaudeSaysHi()...)}
	f.Setup = cloudtest.Start(t, f, append([]string{"AWS_REGION=us-east-1", "AWS_ENDPOINT_URL_STS=SERVER/sts",
		"AWS_ENDPOINT_URL_SSO=SERVER/sso", "AWS_ENDPOINT_URL_SSO_OIDC=SERVER/oidc"}, variables...)...)
	f.HandleFunc("/", f.invoke)
	return f
}

func keys(id string) []string {
	return []string{"AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + cloudtest.SecretOf(id), "AWS_SESSION_TOKEN=token-of-" + id}
}

func (f *fakeAWS) invoke(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	caller := cmp.Or(cloudtest.Signer(r, body), r.Header.Get("Authorization"))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.address = r.Host + r.RequestURI
	f.callers = append(f.callers, caller)
	switch {
	case strings.Contains(caller, "SLOW"):
		http.Error(w, `{"message":"Signature expired: 20260101T000000Z is now earlier than 20260101T001000Z"}`, http.StatusForbidden)
	case strings.Contains(caller, "EXPIRED"):
		http.Error(w, `{"message":"The security token included in the request is expired"}`, http.StatusForbidden)
	case strings.Contains(caller, "DENIED"):
		http.Error(w, `{"Message":"User is not authorized to perform this"}`, http.StatusForbidden)
	default:
		_, _ = io.WriteString(w, f.answer)
	}
}

func (f *fakeAWS) calledBy(t *testing.T, want ...string) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.callers, want) {
		t.Errorf("the calls came from %q, want %q", f.callers, want)
	}
}

func configure(t *testing.T, content string) {
	cloudtest.Write(t, os.Getenv("AWS_CONFIG_FILE"), content)
}

func TestACallIsSignedForTheAddressThatTheSettingsGive(t *testing.T) {
	const usual = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/invoke-with-response-stream"
	const services = "[default]\nendpoint_url=https://all.test\nservices=s\n[services s]\nbedrock_runtime =\n  endpoint_url = https://one.test\n"
	for name, test := range map[string]struct{ variables, config, baseURL, model, address, region string }{
		"by region": {address: "bedrock-runtime.us-east-1.amazonaws.com" + usual},
		"the profile's region": {
			variables: "AWS_REGION=", config: "[default]\nregion=eu-west-3",
			address: "bedrock-runtime.eu-west-3.amazonaws.com" + usual, region: "eu-west-3",
		},
		"FIPS": {
			variables: "AWS_USE_FIPS_ENDPOINT=true", address: "bedrock-runtime-fips.us-east-1.amazonaws.com" + usual,
		},
		"an ARN": {
			model: "arn:aws:bedrock:eu-west-1:1:application-inference-profile/a1", region: "eu-west-1",
			address: "bedrock-runtime.eu-west-1.amazonaws.com/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Aapplication-inference-profile%2Fa1" +
				"/invoke-with-response-stream",
		},
		"every service's URL": {variables: "AWS_ENDPOINT_URL=https://env.test", config: services, address: "env.test" + usual},
		"the service's URL": {
			variables: "AWS_ENDPOINT_URL=https://all.test AWS_ENDPOINT_URL_BEDROCK_RUNTIME=https://env.test/",
			address:   "env.test" + usual,
		},
		"the profile's service": {config: services, address: "one.test" + usual},
		"ignored URLs": {
			variables: "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true", config: services,
			address: "bedrock-runtime.us-east-1.amazonaws.com" + usual,
		},
		"Anthropic's variable": {
			variables: "AWS_ENDPOINT_URL=https://all.test ANTHROPIC_BEDROCK_BASE_URL=https://gate.test/aws",
			address:   "gate.test/aws" + usual,
		},
		"base_url with a region": {
			variables: "ANTHROPIC_BEDROCK_BASE_URL=https://gate.test", baseURL: "https://vpce-1.bedrock-runtime.eu-north-1.vpce.amazonaws.com",
			address: "vpce-1.bedrock-runtime.eu-north-1.vpce.amazonaws.com" + usual, region: "eu-north-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, append(keys("ENV"), strings.Fields(test.variables)...)...)
			configure(t, test.config)
			if test.baseURL != "" {
				f.Endpoint.Base, _ = url.Parse(test.baseURL)
			}
			cloudtest.Answers(t, NewProvider(f.Setup), cmp.Or(test.model, claude))
			f.calledBy(t, "ENV/"+cmp.Or(test.region, "us-east-1")+"/bedrock")
			if f.address != test.address {
				t.Errorf("the call went to %s, want %s", f.address, test.address)
			}
		})
	}
}

func TestWrongSettingsAreRefusedWithTheirRemedy(t *testing.T) {
	for name, test := range map[string]struct{ variables, model, words string }{
		"no region":          {variables: "AWS_REGION=", words: "set AWS_REGION"},
		"a host as a region": {variables: "AWS_REGION=other.test/", words: "no AWS region"},
		"no URL":             {variables: "ANTHROPIC_BEDROCK_BASE_URL=gate.test", words: "http or https URL"},
		"no such profile":    {variables: "AWS_PROFILE=gone", words: "AWS_PROFILE"},
		"no credentials":     {variables: "AWS_ACCESS_KEY_ID=", words: "aws configure"},
		"nothing at all":     {variables: "AWS_ACCESS_KEY_ID= AWS_REGION=", words: "aws configure"},
		"another maker's":    {model: "amazon.nova-pro-v1:0", words: "only Claude"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, append(keys("ENV"), strings.Fields(test.variables)...)...)
			cloudtest.Fails(t, NewProvider(f.Setup), cmp.Or(test.model, claude), fault.Rejected, test.words)
			f.calledBy(t)
		})
	}
}

func TestCredentialsBecomeSecretsWhenTheyAreUsed(t *testing.T) {
	f := start(t, keys("ENV")...)
	provider := NewProvider(f.Setup)
	if problem := provider.SetupProblem(); problem != "" || f.Secrets.In("secret-of-ENV") {
		t.Errorf("the problem is %q, or a key that is not in use is kept from the user's commands", problem)
	}
	cloudtest.Answers(t, provider, claude)
	if !f.Secrets.In("secret-of-ENV") || !f.Secrets.In("token-of-ENV") {
		t.Error("the credentials are not among the secrets")
	}
}

func TestItIsSetUpOnceThereIsASignOfCredentials(t *testing.T) {
	f := start(t, "AWS_CONFIG_FILE=", "AWS_SHARED_CREDENTIALS_FILE=")
	provider := NewProvider(f.Setup)
	before := provider.SetupProblem()
	cloudtest.Write(t, filepath.Join(f.Home(), ".aws", "credentials"), "")
	if after := provider.SetupProblem(); before == "" || after != "" {
		t.Errorf("the problem is %q without the file, and %q with it", before, after)
	}
}

func TestAKeyBeatsTheCredentials(t *testing.T) {
	f := start(t, keys("ENV")...)
	f.Endpoint.Credentials = cloudtest.Key("EXPIRED")
	cloudtest.Fails(t, NewProvider(f.Setup), claude, fault.Rejected, "valid Bedrock API key")
	f.calledBy(t, "Bearer EXPIRED")
}

func TestRefusedCredentialsAreReadAgainFromTheirFile(t *testing.T) {
	f := start(t)
	signIn := func(id string) {
		configure(t, "[default]\naws_access_key_id="+id+"\naws_secret_access_key="+cloudtest.SecretOf(id))
	}
	provider := NewProvider(f.Setup)
	signIn("EXPIRED")
	cloudtest.Fails(t, provider, claude, fault.Rejected, "is expired. Renew the credentials")
	signIn("DENIED")
	cloudtest.Fails(t, provider, claude, fault.Rejected, "bedrock:InvokeModelWithResponseStream")
	cloudtest.Fails(t, provider, claude, fault.Rejected, "not authorized")
	const expired, denied = "EXPIRED/us-east-1/bedrock", "DENIED/us-east-1/bedrock"
	f.calledBy(t, expired, expired, expired, denied, denied)
}

func TestASignatureThatIsTooOldBlamesTheClock(t *testing.T) {
	f := start(t)
	configure(t, "[default]\naws_access_key_id=SLOW\naws_secret_access_key="+cloudtest.SecretOf("SLOW"))
	cloudtest.Fails(t, NewProvider(f.Setup), claude, fault.Rejected, "clock")
}

func TestAContainersCredentialsAreKeptUntilTheyExpire(t *testing.T) {
	f := start(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI=SERVER/role")
	lifetimes := make(chan time.Duration, 2)
	f.HandleFunc("/role", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case lifetime := <-lifetimes:
			id := fmt.Sprint("ROLE", len(lifetimes))
			fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":%q,"Token":"t","Expiration":%q}`,
				id, cloudtest.SecretOf(id), time.Now().Add(lifetime).UTC().Format(time.RFC3339))
		default:
			panic(http.ErrAbortHandler)
		}
	})
	provider := NewProvider(f.Setup)
	lifetimes <- 0
	lifetimes <- time.Hour
	for range 3 {
		cloudtest.Answers(t, provider, claude)
	}
	f.calledBy(t, "ROLE1/us-east-1/bedrock", "ROLE0/us-east-1/bedrock", "ROLE0/us-east-1/bedrock")
}

func TestAnExpiredSignInNamesTheCommand(t *testing.T) {
	f := start(t, "AWS_PROFILE=work")
	configure(t, "[profile work]\nsso_session=s\nsso_account_id=1\nsso_role_name=r\n"+
		"[sso-session s]\nsso_region=us-east-1\nsso_start_url=https://start.test")
	cloudtest.Fails(t, NewProvider(f.Setup), claude, fault.Rejected, "`aws sso login --profile work`")
}

const roleByProcess = "[default]\nrole_arn=arn:aws:iam::1:role/r\nexternal_id=e1\nsource_profile=vault\n" +
	"[profile vault]\ncredential_process=vault export"

func printsCredentials(_ context.Context, line string) (string, error) {
	if line != "vault export" {
		return "", errors.New("not found")
	}
	return `{"Version":1,"AccessKeyId":"VAULT","SecretAccessKey":"secret-of-VAULT"}`, nil
}

func TestARoleIsAssumedWithWhatACredentialProcessPrints(t *testing.T) {
	f := start(t)
	configure(t, roleByProcess)
	f.RunCommand = printsCredentials
	f.HandleFunc("/sts", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if signer := cloudtest.Signer(r, body); signer != "VAULT/us-east-1/sts" || !strings.Contains(string(body), "ExternalId=e1") {
			t.Errorf("%q asked for %s", signer, body)
		}
		_, _ = io.WriteString(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId>
			<SecretAccessKey>secret-of-ROLE</SecretAccessKey><SessionToken>t</SessionToken>
			<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	})
	cloudtest.Answers(t, NewProvider(f.Setup), claude)
	f.calledBy(t, "ROLE/us-east-1/bedrock")
	if !f.Secrets.In("secret-of-VAULT") || !f.Secrets.In("secret-of-ROLE") {
		t.Error("the credentials are not among the secrets")
	}
}

func TestTheOutputOfACredentialProcessIsNeverQuoted(t *testing.T) {
	f := start(t)
	configure(t, "[default]\ncredential_process=vault export")
	f.RunCommand = func(context.Context, string) (string, error) { return "export KEY=hunter2", nil }
	message := cloudtest.Fails(t, NewProvider(f.Setup), claude, fault.Rejected, "must print JSON")
	if strings.Contains(message, "hunter2") {
		t.Errorf("the error is %q", message)
	}
}

func TestAFaultWhileFetchingCredentialsIsTemporaryUnlessItIsARefusal(t *testing.T) {
	for status, kind := range map[int]fault.Kind{0: fault.Unreachable, 503: fault.Unreachable, 403: fault.Rejected} {
		t.Run(fmt.Sprint("status ", status), func(t *testing.T) {
			f := start(t)
			configure(t, roleByProcess)
			f.RunCommand = printsCredentials
			f.HandleFunc("/sts", func(w http.ResponseWriter, _ *http.Request) {
				if status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(status)
			})
			cloudtest.Fails(t, NewProvider(f.Setup), claude, kind, "AWS credentials")
		})
	}
}

func TestCancellingEndsTheWaitForCredentials(t *testing.T) {
	f := start(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI=SERVER/role")
	ctx, cancel := context.WithCancel(t.Context())
	f.HandleFunc("/role", func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	if _, err := cloudtest.Ask(ctx, NewProvider(f.Setup), claude); err == nil {
		t.Error("the call succeeded")
	}
}

func exception(name string) string {
	return cloudtest.Frame(`{"message":"So it is."}`, ":message-type", "exception", ":exception-type", name)
}

func TestFaultsInTheStream(t *testing.T) {
	begun := cloudtest.Chunks(cloudtest.ClaudeSaysHi()[:3]...)
	for name, test := range map[string]struct {
		answer, words string
		kind          fault.Kind
	}{
		"throttling":    {begun + exception("throttlingException"), "429: So it is.", fault.Unreachable},
		"validation":    {exception("validationException"), "400: So it is.", fault.Rejected},
		"a model fault": {begun + exception("modelStreamErrorException"), "So it is.", fault.Unreachable},
		"an error":      {cloudtest.Frame("", ":message-type", "error", ":error-message", "Gone."), "Gone.", fault.Unreachable},
		"overloaded": {
			cloudtest.Chunks(`{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}`), "Busy", fault.Unreachable,
		},
		"a wrong byte": {strings.Replace(begun, "abcd", "abce", 1), "checksum", fault.Unreachable},
		"a web page":   {"<html>Sign in</html>", "Sign in", fault.Unreachable},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, keys("ENV")...)
			f.answer = test.answer
			cloudtest.Fails(t, NewProvider(f.Setup), claude, test.kind, test.words)
		})
	}
}

func onEventStream(endpoint *wire.Endpoint) llms.Model {
	endpoint.Frames = frames
	return anthropic.NewOnCloud(endpoint, wire.Options{}, &anthropic.Cloud{Version: "v", Path: path})
}

func TestAStreamThatIsCutAtAnyByteIsTemporary(t *testing.T) {
	whole := cloudtest.Chunks(cloudtest.ClaudeSaysHi()[:5]...)
	for length := range len(whole) {
		provider := &wiretest.Provider{Answer: whole[:length]}
		_, err := wiretest.Ask(t.Context(), onEventStream(provider.Endpoint()), nil)
		if err == nil || wire.AsFault(err).Kind != fault.Unreachable {
			t.Fatalf("cut at %d, the error is %v", length, err)
		}
	}
}

func FuzzEventStream(f *testing.F) {
	wiretest.Fuzz(f, onEventStream, cloudtest.Chunks(cloudtest.ClaudeSaysHi()...), exception("throttlingException"))
}
