package llm_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

type recording struct {
	Interactions []struct {
		Request struct{ URL, Body string }
		// Response has a string as its body, or bytes for an AWS event stream.
		Response struct{ Body any }
	}
}

// TestRecordings gives real providers' recorded answers to a Registry. It compares each reply with what other means read
// from the answer, and with what the recorded client sent back in its next request.
func TestRecordings(t *testing.T) {
	checkout := os.Getenv("FANTASY_CHECKOUT")
	if checkout == "" {
		t.Skip("set FANTASY_CHECKOUT to a checkout of github.com/charmbracelet/fantasy")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	files := os.DirFS(checkout)
	counts := map[string]int{}
	err := fs.WalkDir(files, "providertests/testdata", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && path.Ext(name) == ".yaml" {
			t.Run(name, func(t *testing.T) { replayRecording(t, files, name, counts) })
		}
		return err
	})
	if err != nil || len(counts) == 0 {
		t.Fatalf("no recording was replayed: %v", err)
	}
	t.Log(counts)
}

func replayRecording(t *testing.T, files fs.FS, name string, counts map[string]int) {
	var recorded recording
	document, err := fs.ReadFile(files, name)
	if err == nil {
		err = yaml.Unmarshal(document, &recorded)
	}
	if err != nil {
		t.Fatal(err)
	}
	for i, interaction := range recorded.Interactions {
		format := formatAt(interaction.Request.URL)
		body := fmt.Sprintf("%s", interaction.Response.Body)
		if json.Valid([]byte(body)) {
			counts[format.api+" whole"]++
		} else {
			counts[format.api+" streamed"]++
		}
		reply, sentBack := replayAnswer(t, format.api, body)
		events := eventsIn(body)
		format.compareWithAnswer(t, reply, events)
		for _, signature := range valuesAt(events, format.signatures) {
			counts[format.api+" signatures"]++
			if !strings.Contains(sentBack.Raw, signature) {
				t.Errorf("the signature %.40s… is not sent back", signature)
			}
		}
		if i+1 < len(recorded.Interactions) && len(reply.Calls) > 0 {
			counts["next requests"]++
			format.compareWithNextRequest(t, sentBack, gjson.Parse(recorded.Interactions[i+1].Request.Body))
		}
	}
}

// replayAnswer returns the reply that an answer gives, and the request that sends that reply back.
func replayAnswer(t *testing.T, api, body string) (llm.Reply, gjson.Result) {
	t.Helper()
	requests := make(chan []byte, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		request, _ := io.ReadAll(r.Body) // If either fails, so does the call.
		requests <- request
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	name, provider := "lab", llm.Provider{API: api, BaseURL: server.URL + "/v1", APIKeyEnv: "KEY"}
	if api == "bedrock" {
		name = api
		provider.API = ""
	}
	registry := llm.New(llm.Config{Providers: map[string]llm.Provider{name: provider}}, llm.Options{
		Getenv: func(variable string) string { return map[string]string{"KEY": "made-up-key"}[variable] },
	})
	request := llm.Request{Messages: []llm.Message{{Text: "Go."}}, NoRetry: true}
	reply, err := registry.Complete(t.Context(), []string{name + "/m"}, request)
	if err != nil {
		t.Fatal(err)
	}
	<-requests
	request.Messages = append(request.Messages,
		llm.Message{Role: llm.Assistant, Text: reply.Text, Calls: reply.Calls, Model: reply.Model, Raw: reply.Raw})
	for _, call := range reply.Calls {
		request.Messages = append(request.Messages, llm.Message{Role: llm.ToolResult, CallID: call.ID, ToolName: call.Name})
	}
	if _, err := registry.Complete(t.Context(), []string{name + "/m"}, request); err != nil {
		t.Fatal(err)
	}
	return reply, gjson.ParseBytes(<-requests)
}

// eventsIn returns the JSON documents in an answer as one array.
func eventsIn(body string) gjson.Result {
	if json.Valid([]byte(body)) {
		return gjson.Parse("[" + body + "]")
	}
	var events []string
	for _, match := range regexp.MustCompile(`(?m)^data: ?(\{.*)|"bytes":"([^"]+)"`).FindAllStringSubmatch(body, -1) {
		fromAWS, _ := base64.StdEncoding.DecodeString(match[2]) // A lost event fails the comparison.
		events = append(events, match[1]+string(fromAWS))
	}
	return gjson.Parse("[" + strings.Join(events, ",") + "]")
}

// recordedFormat has the gjson paths of what is compared. Spaces part the paths for whole and for streamed answers.
type recordedFormat struct {
	api string

	// These are in the array of an answer's events.
	text, names, arguments string
	input, output          []string // The last count at each is added up.
	cached, signatures     string

	// sentArguments is in a request.
	sentArguments string
}

func formatAt(address string) recordedFormat {
	switch {
	case strings.HasSuffix(address, "/chat/completions"):
		return recordedFormat{
			api:           "chat",
			text:          "#.choices.0.message.content #.choices.0.delta.content",
			names:         "#.choices.0.message.tool_calls.#.function.name #.choices.0.delta.tool_calls.#.function.name",
			arguments:     "#.choices.0.message.tool_calls.#.function.arguments #.choices.0.delta.tool_calls.#.function.arguments",
			input:         []string{"#.usage.prompt_tokens"},
			output:        []string{"#.usage.completion_tokens"},
			cached:        "#.usage.prompt_tokens_details.cached_tokens",
			signatures:    "#.choices.0.*.reasoning_details.#.signature #.choices.0.*.reasoning_details.#.data",
			sentArguments: "messages.#.tool_calls.#.function.arguments",
		}
	case strings.HasSuffix(address, "/responses"):
		return recordedFormat{
			api:           "responses",
			text:          `#.output.#(type=="message")#.content.#.text #(type=="response.output_text.delta")#.delta`,
			names:         `#.output.#.name #(type=="response.output_item.added")#.item.name`,
			arguments:     `#.output.#.arguments #(type=="response.function_call_arguments.delta")#.delta`,
			input:         []string{"#.usage.input_tokens #.response.usage.input_tokens"},
			output:        []string{"#.usage.output_tokens #.response.usage.output_tokens"},
			cached:        "#.usage.input_tokens_details.cached_tokens #.response.usage.input_tokens_details.cached_tokens",
			signatures:    "#.output.#.encrypted_content #.response.output.#.encrypted_content",
			sentArguments: "input.#.arguments",
		}
	case strings.Contains(address, "models/gemini"):
		return recordedFormat{
			api:           "gemini",
			text:          "#.candidates.0.content.parts.#(thought==~false)#.text",
			names:         "#.candidates.0.content.parts.#.functionCall.name",
			arguments:     "#.candidates.0.content.parts.#.functionCall.args",
			input:         []string{"#.usageMetadata.promptTokenCount"},
			output:        []string{"#.usageMetadata.candidatesTokenCount", "#.usageMetadata.thoughtsTokenCount"},
			cached:        "#.usageMetadata.cachedContentTokenCount",
			signatures:    "#.candidates.0.content.parts.#.thoughtSignature",
			sentArguments: "contents.#.parts.#.functionCall.args",
		}
	}
	count := func(name string) string { return "#.message.usage." + name + " #.usage." + name }
	format := recordedFormat{
		api:           "anthropic",
		text:          "#.content.#.text #.delta.text",
		names:         `#.content.#(type=="tool_use")#.name #(content_block.type=="tool_use")#.content_block.name`,
		arguments:     `#.content.#(type=="tool_use")#.input #.delta.partial_json`,
		input:         []string{count("input_tokens"), count("cache_read_input_tokens"), count("cache_creation_input_tokens")},
		output:        []string{count("output_tokens")},
		cached:        count("cache_read_input_tokens"),
		signatures:    "#.content.#.signature #.delta.signature",
		sentArguments: `messages.#.content.#(type=="tool_use")#.input`,
	}
	if strings.HasSuffix(address, "/invoke-with-response-stream") {
		format.api = "bedrock"
	}
	return format
}

func (f recordedFormat) compareWithAnswer(t *testing.T, reply llm.Reply, events gjson.Result) {
	t.Helper()
	var names, arguments string
	for _, call := range reply.Calls {
		names += call.Name
		arguments += call.Arguments
	}
	sum := func(paths ...string) (total int64) {
		for _, where := range paths {
			if counts := valuesAt(events, where); len(counts) > 0 {
				total += gjson.Parse(counts[len(counts)-1]).Int()
			}
		}
		return total
	}
	joined := func(where string) string { return strings.Join(valuesAt(events, where), "") }

	agree(t, "the text", reply.Text, joined(f.text))
	agree(t, "the calls", names, joined(f.names))
	if names != "" { // or the arguments are those of a tool that the provider ran
		agree(t, "the arguments", documentsIn(arguments), documentsIn(joined(f.arguments)))
	}
	input, output := sum(f.input...), sum(f.output...)
	if total := sum("#.usage.total_tokens"); total > input+output { // xAI counts reasoning only in the total.
		output = total - input
	}
	if input > 0 { // or the counts are estimated
		usage := reply.Usage
		agree(t, "the tokens", []int64{usage.InputTokens, usage.CachedTokens, usage.OutputTokens}, []int64{input, sum(f.cached), output})
	}
}

// compareWithNextRequest checks the request that sends a reply back against the recorded one, which may hold earlier
// replies too.
func (f recordedFormat) compareWithNextRequest(t *testing.T, ours, theirs gjson.Result) {
	t.Helper()
	argumentsIn := func(request gjson.Result) []any {
		return documentsIn(strings.Join(valuesAt(request, f.sentArguments), ""))
	}
	got, want := argumentsIn(ours), argumentsIn(theirs)
	if len(got) == 0 {
		t.Errorf("no call is sent back: %s", ours.Raw)
	}
	agree(t, "the calls that are sent back", got, want[max(len(want)-len(got), 0):])
}

// valuesAt returns the values at some paths, however deep in arrays they are, without the empty ones.
func valuesAt(document gjson.Result, paths string) (values []string) {
	for where := range strings.FieldsSeq(paths) {
		for _, value := range document.Get(where + `|@flatten:{"deep":true}`).Array() {
			if value.String() != "" {
				values = append(values, value.String())
			}
		}
	}
	return values
}

// documentsIn decodes JSON documents that follow each other, so that their spacing and order of members do not count.
func documentsIn(text string) (documents []any) {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var document any
		if err := decoder.Decode(&document); err != nil {
			return append(documents, text)
		}
		documents = append(documents, document)
	}
	return documents
}

func agree[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, but the recording has %#v", what, got, want)
	}
}
