package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/tmaxmax/go-sse"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud/cloudtest"
)

// clouds puts Bedrock and Vertex in front of the scripted model, and returns the number of requests that they get.
func (w *world) clouds() *atomic.Int64 {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /model/{model}/invoke-with-response-stream", func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if cloudtest.Signer(r, body) != "WORK/eu-west-1/bedrock" && r.Header.Get("Authorization") != "Bearer bedrock-api-key-1" {
			http.Error(out, `{"message":"The signature does not match."}`, http.StatusForbidden)
			return
		}
		for _, event := range w.claudeOnCloud(body, "bedrock-2023-05-31") {
			fmt.Fprint(out, cloudtest.Chunks(event))
		}
	})
	mux.HandleFunc("GET /computeMetadata/v1/project/project-id", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, "p") })
	mux.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, `{"access_token":"token-of-the-machine","expires_in":3600}`)
	})
	mux.HandleFunc("POST /v1/projects/p/locations/global/publishers/anthropic/models/", func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer token-of-the-machine" {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		for _, event := range w.claudeOnCloud(body, "vertex-2023-10-16") {
			fmt.Fprintf(out, "data: %s\n\n", event)
		}
	})
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		mux.ServeHTTP(out, r)
	}))
	w.t.Cleanup(server.Close)
	w.env = append(w.env, cloudtest.Environ(server)...)
	w.env = append(w.env, "AWS_REGION=eu-west-1", "AWS_ENDPOINT_URL="+server.URL, "ANTHROPIC_VERTEX_BASE_URL="+server.URL)
	return &requests
}

// claudeOnCloud checks a request in a cloud's form, and returns the events of the scripted model's answer.
func (w *world) claudeOnCloud(body []byte, version string) (events []string) {
	if gjson.GetBytes(body, "anthropic_version").Str != version || gjson.GetBytes(body, "model").Exists() ||
		!bytes.Contains(body, []byte(`"cache_control"`)) {
		w.t.Errorf("the request lacks the version or a cache mark, or names a model: %.300s", body)
	}
	body, _ = sjson.SetBytes(body, "model", "scripted")
	body, _ = sjson.SetBytes(body, "stream", true)
	request, _ := http.NewRequestWithContext(w.t.Context(), http.MethodPost, w.model.URL()+"/v1/messages", bytes.NewReader(body))
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	for event := range sse.Read(response.Body, nil) {
		events = append(events, event.Data)
	}
	return events
}

func TestAWorkerRunsOnACloudAndNeverSeesItsCredentials(t *testing.T) {
	secretKey := cloudtest.SecretOf("WORK")
	for name, test := range map[string]struct {
		model, secret string
		prepare       func(*world)
	}{
		"AWS variables": {"bedrock", secretKey, func(w *world) {
			w.env = append(w.env, "AWS_ACCESS_KEY_ID=WORK", "AWS_SECRET_ACCESS_KEY="+secretKey)
		}},
		"a Bedrock API key": {"bedrock", "bedrock-api-key-1", func(w *world) {
			w.env = append(w.env, "AWS_BEARER_TOKEN_BEDROCK=bedrock-api-key-1")
		}},
		// The command's relative path is from the home directory, and its cat would swallow the MCP connection.
		"a credential_process": {"bedrock", secretKey, func(w *world) {
			w.write(w.home+"/.aws/config", "[default]\ncredential_process = sh vault.sh\n")
			w.write(w.home+"/vault.sh", `cat; echo $OPENAI_API_KEY '{"Version":1,"AccessKeyId":"WORK","SecretAccessKey":"`+secretKey+`"}'`)
		}},
		"a machine's service account": {"vertex/claude-sonnet-4-5@20250929", "token-of-the-machine", func(*world) {}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "MODEL="+test.model, "MODE=bypass")
			w.clouds()
			w.configure("env_pass: [AWS_*]")
			test.prepare(w)
			w.write("note", "it is "+test.secret)
			job := w.script(bash("env; cat note"), say("ok"))
			is(t, w.stdio().run("a", job), done)
			heard := w.last(job).Heard()
			contains(t, heard, "it is [redacted]", "AWS_REGION=")
			omits(t, heard+w.log.String(), test.secret, "AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK")
		})
	}
}

func TestACloudThatTheUserHasNotChosenIsLeftAlone(t *testing.T) {
	w := newWorld(t, "MODE=bypass", "MODEL=")
	requests := w.clouds()
	w.env = append(w.env, "AWS_ACCESS_KEY_ID=WORK", "AWS_SECRET_ACCESS_KEY="+cloudtest.SecretOf("WORK"))
	w.configure("model: openai/scripted\nenv_pass: [AWS_*]")
	w.write(".mcp-subagents/config.yaml", "model: bedrock\nproviders: {vertex: {max_concurrent: 1}}")
	job := w.script(bash(`echo "length ${#AWS_SECRET_ACCESS_KEY}"`), say("ok"))
	a := is(t, w.stdio().run("a", job), done)
	contains(t, w.last(job).Heard(), "length 14")
	equal(t, "the model and the clouds' requests", []any{a.Model, requests.Load()}, []any{"openai/scripted", int64(0)})
}

func TestMODELAloneSetsACloudUp(t *testing.T) {
	w := newWorld(t, "MODEL=bedrock")
	w.clouds()
	stdout, _, _ := w.exec("doctor")
	contains(t, strings.Join(strings.Fields(stdout), " "), "This machine's role was tried last")
	contains(t, w.cliFails("login", "vertex"), "gcloud auth application-default login")
}
