package integration

import (
	"bytes"
	"image"
	"image/png"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const summarise = "Sum it up."

// longJob reads n files, one a step, and writes a summary when it is asked to. It rejects a request of over limit
// bytes as a provider does, and holds the step after the first summary.
func (w *world) longJob(n, size, limit int) (*script, hold) {
	for i := range n {
		w.write(label("part", i), label("content", i)+strings.Repeat("\nfiller to take up room", size/30))
	}
	var summaries atomic.Int64
	afterSummary := w.hold(say(""))
	return w.model.Endless(scripted.Func(func(r *request) reply {
		if limit > 0 && len(r.Body) > limit {
			return scripted.Fail(400, "context_length_exceeded", "prompt is too long: this model's maximum context length is exceeded")
		}
		next := 0
		for i := range n {
			if strings.Contains(r.Heard(), label("content", i)) {
				next = i + 1
			}
		}
		if r.Last().Text == summarise {
			return say(label("summary", int(summaries.Add(1))) + ": I am past " + label("content", next-1))
		}
		if summaries.Load() > 0 {
			afterSummary.Reply(w.t.Context(), r)
		}
		if next == n {
			return say("read them all")
		}
		return read(label("part", next))
	})), afterSummary
}

func TestALongJobIsCompactedAtItsRatioAndOtherwiseOnlyGrows(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		w.configure("models: {openai/scripted: {context_window: 8000}, anthropic/scripted: {context_window: 8000}}")
		w.template("reader", "tools: [Read]",
			"context_config: {trigger_ratio: 0.6, reserve_ratio: 0.2, compression_prompt: "+summarise+"}")
		job, afterSummary := w.longJob(20, 2000, 0)
		ide := w.stdio()
		ide.start("a", job, as("reader"))
		afterSummary.reached()
		ide.kill()
		afterSummary.Release()
		ide = w.stdio()
		a := is(t, ide.wait("a"), done)
		equal(t, "response and steps", []any{a.Response, a.Usage.Steps}, []any{"read them all", job.Count() - 1})

		requests := job.Requests()
		summaries := 0
		for i, r := range requests[1:] {
			switch before := requests[i]; {
			case len(r.Body) > 8000*4:
				t.Errorf("request %d takes %d bytes", i+1, len(r.Body))
			case r.Last().Text == summarise:
				extends(t, before, &request{System: r.System, Tools: r.Tools, Turns: r.Turns[:len(r.Turns)-1]})
			case before.Last().Text == summarise:
				summaries++
				onceInOrder(t, r.Heard(), job.String(), label("summary", summaries))
				equal(t, "whether several of the latest steps are kept", len(r.Results()) > 1, true)
			default:
				extends(t, r, before)
			}
		}
		if summaries < 2 || summaries > 6 {
			t.Errorf("%d summaries, want a few", summaries)
		}
		transcript := ide.read("a", "transcript", 0)
		for i := range 20 {
			contains(t, transcript, label("part", i), label("content", i))
		}
	})
}

func TestAnOverflowErrorBringsASummaryWhereNoWindowIsKnown(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		w.template("reader", "tools: [Read]", "context_config: {compression_prompt: "+summarise+"}")
		job, afterSummary := w.longJob(8, 3000, 16_000)
		afterSummary.Release()
		equal(t, "response", is(t, w.stdio().run("a", job, as("reader")), done).Response, "read them all")
		contains(t, w.last(job).Heard(), job.String(), "summary-")
	})
}

func TestALongResultIsCutAndSaysHowToGetTheRest(t *testing.T) {
	const limit = 500
	w := newWorld(t, "MODE=bypass")
	w.template("terse", "tools: [Read, Bash]", "context_config: {tool_result_limit: 500}")
	w.write("long", strings.Repeat("a line of some length\n", 1500))
	job := w.script(read("long").And("Bash", args{"command": "cat long; echo the end"}), say("ok"))
	is(t, w.stdio().run("a", job, as("terse")), done)
	results := w.last(job).Results()
	contains(t, results[0], "offset")
	contains(t, results[1], "the end", "Exit code 0")
	for _, result := range results {
		if len(result) < limit*2 || len(result) > limit*4+200 {
			t.Errorf("a result of %d bytes, under a limit of %d tokens", len(result), limit)
		}
	}
}

func TestOnlyTheLatestImagesGoToAModelThatTakesThem(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		w.configure("models: {openai/blind: {images: false}}")
		w.template("viewer", "context_config: {max_image_num: 2}")
		var picture bytes.Buffer
		must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		var looks []step
		for i := range 4 {
			looks = append(looks, read(w.write(label("shot", i)+".png", picture.String())))
		}
		ide := w.stdio()
		images := func(more args) (counts []int) {
			job := w.script(append(slices.Clone(looks), say("ok"))...)
			is(t, ide.run("a", job, as("viewer"), more), done)
			for _, r := range job.Requests() {
				counts = append(counts, strings.Count(r.Heard(), "[image]"))
			}
			return counts
		}
		equal(t, "images in each request", images(nil), []int{0, 1, 2, 2, 2})
		equal(t, "for a model that takes none", images(args{"model": "openai/blind"}), []int{0, 0, 0, 0, 0})
	})
}

func TestAWindowTooSmallForTheToolsFailsBeforeAnyCall(t *testing.T) {
	w := newWorld(t)
	w.configure("models: {openai/scripted: {context_window: 2048}}")
	ide := w.stdio()
	job := w.script(say("ok"))
	contains(t, is(t, ide.run("a", job), "failed/provider_error").Error, "context_window", "2048")
	equal(t, "model calls", job.Count(), 0)
}
