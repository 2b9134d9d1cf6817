package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	waitAMinute = `{"Wait":60000000000}`
	allowed     = `{"action":"accept","content":{"decision":"allow"}}`
)

// person answers every form alike, and counts them.
func person(action, decision string, forms *atomic.Int32) *sdk.ClientOptions {
	return &sdk.ClientOptions{ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		forms.Add(1)
		if decision == "" {
			return &sdk.ElicitResult{Action: action}, nil
		}
		return &sdk.ElicitResult{Action: action, Content: map[string]any{"decision": decision}}, nil
	}}
}

func TestAPersonDecidesAndTheWaitGoesOn(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, form := range []struct{ action, choice, decision string }{
			{"accept", "allow", "allow"}, {"accept", "always", "always"}, {"accept", "deny", "deny"},
		} {
			backend := newScripted("a", "b")
			session := d.connect(t, backend, person(form.action, form.choice, new(atomic.Int32)))
			equal(t, "answer", callText(t, session, "Ask", waitAMinute), "Resume: undecided []")
			equal(t, "decisions", backend.decided(), "ada a "+form.decision+", ada b "+form.decision)
			equal(t, "calls", len(backend.calls), 2)
			equal(t, "the answer that was never written", receive(t, backend.undone), "Ask")
			equal(t, "more undone", len(backend.undone), 0)
		}
	})
}

func TestAFormThatIsNotAcceptedDecidesNothingAndIsNotShownAgain(t *testing.T) {
	for _, form := range []struct{ action, choice string }{{"cancel", ""}, {"decline", ""}, {"decline", "allow"}} {
		t.Run(form.action+" "+form.choice, func(t *testing.T) {
			eachDialect(t, func(t *testing.T, d dialect) {
				backend, forms := newScripted("a"), new(atomic.Int32)
				session := d.connect(t, backend, person(form.action, form.choice, forms))
				for range 2 {
					contains(t, callText(t, session, "Ask", waitAMinute), "undecided [a]")
				}
				equal(t, "forms", forms.Load(), 1)
				equal(t, "decisions", backend.decided(), "")
				equal(t, "answers that stand", len(backend.calls)-len(backend.undone), 2)
			})
		})
	}
}

func TestAFormClosedAfterADecisionElsewhereGivesAFreshAnswer(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := newScripted("a")
		session := d.connect(t, backend, &sdk.ClientOptions{ElicitationHandler: func(ctx context.Context, _ *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "cancel"}, backend.Decide(ctx, "ada", "a", "allow")
		}})
		equal(t, "answer", callText(t, session, "Ask", `{"Wait":60000000000,"Linger":true}`), "Resume: undecided []")
	})
}

func TestAnApprovalIsNotAskedAboutTwiceAtOnce(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		var session atomic.Pointer[sdk.ClientSession]
		session.Store(d.connect(t, newScripted("a"), &sdk.ClientOptions{
			ElicitationHandler: func(_ context.Context, form *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
				equal(t, "form", form.Params.Message, "Worker \"coder\" asks to use Bash:\n\nrun a\uFFFD[2J\n\nno rule")
				equal(t, "a second wait", callText(t, session.Load(), "Ask", waitAMinute), "Ask: undecided [a]")
				return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"decision": "deny"}}, nil
			},
		}))
		equal(t, "the first wait", callText(t, session.Load(), "Ask", waitAMinute), "Resume: undecided []")
	})
}

func TestNoFormWithoutTheAbilityOrTheTime(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		equal(t, "without the ability", callText(t, d.connect(t, newScripted("a"), nil), "Ask", waitAMinute), "Ask: undecided [a]")
		session := d.connect(t, newScripted("a"), person("accept", "allow", new(atomic.Int32)))
		equal(t, "without time", callText(t, session, "Ask", `{}`), "Ask: undecided [a]")
	})
}

func TestManyApprovalsInARowStillEndInAnAnswer(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		session := d.connect(t, newScripted(strings.Split("abcdefghijkl", "")...), person("accept", "allow", new(atomic.Int32)))
		want := "Resume: undecided []"
		if d.modern() {
			want = "Resume: undecided [i j k l]"
		}
		equal(t, "answer", callText(t, session, "Ask", `{"Wait":60000000000,"Singly":true}`), want)
	})
}

// answerForm reads a request from the server, and answers it after a while.
func (p *stdioClient) answerForm(after time.Duration, member string) {
	var form struct{ ID, Method string }
	must(p.t, json.Unmarshal([]byte(p.read()), &form))
	equal(p.t, "method", form.Method, "elicitation/create")
	time.Sleep(after)
	p.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,%s}`, form.ID, member))
}

func TestAnUnansweredFormIsWithdrawnInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newScripted("a")
		p := startStdio(t, backend, nil)
		p.hello(`{"elicitation":{}}`)
		start := time.Now()
		p.write(toolCall(1, "Ask", waitAMinute))
		contains(t, p.read(), "elicitation/create")
		contains(t, p.read(), "notifications/cancelled")
		contains(t, p.read(), "Resume: undecided [a]")
		equal(t, "time", time.Since(start), time.Minute)
		equal(t, "undone", len(backend.undone), 1)

		p.write(toolCall(2, "Ask", `{"Wait":60000000000,"Linger":true}`))
		p.answerForm(20*time.Second, `"result":`+allowed)
		contains(t, p.read(), "Resume: undecided []")
		equal(t, "time with the person's", time.Since(start), 2*time.Minute)
	})
}

func TestAnOldFormDecidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := "Mcp-Session-Id: " + newSessionID("ada", "nonce", true)
		showForm := func(node *memoryServer) (id json.RawMessage) {
			events := node.body(node.begin("POST", "/mcp", toolCall(1, "Ask", waitAMinute), asAda, session))
			var form struct{ ID json.RawMessage }
			must(t, json.Unmarshal([]byte(node.nextEvent(events)), &form))
			return form.ID
		}
		allow := func(node *memoryServer, id json.RawMessage) {
			node.body(node.begin("POST", "/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, allowed), asAda, session))
			synctest.Wait()
		}
		old := showForm(serveInMemory(t, "a"))
		restarted := serveInMemory(t, "b")
		current := showForm(restarted)
		allow(restarted, old)
		equal(t, "decisions by the old form", restarted.backend.decided(), "")
		allow(restarted, current)
		equal(t, "decisions by the current form", restarted.backend.decided(), "ada b allow")
	})
}

func TestOnlyAChoiceDecides(t *testing.T) {
	for _, member := range []string{
		`"result":{}`, `"result":null`, `"result":{"action":"accept"}`, `"result":{"action":"accept","content":{"decision":"yes"}}`,
		`"result":{"action":"cancel","content":{"decision":"allow"}}`, `"error":{"code":-32601,"message":"no"}`,
	} {
		backend := newScripted("a")
		p := startStdio(t, backend, nil)
		p.hello(`{"elicitation":{"form":{}}}`)
		p.write(toolCall(1, "Ask", waitAMinute))
		p.answerForm(0, member)
		contains(t, p.read(), "undecided [a]")
		equal(t, member, backend.decided(), "")
	}
}

func TestCancellingACallWithdrawsItsForm(t *testing.T) {
	backend := newScripted("a")
	p := startStdio(t, backend, nil)
	p.hello(`{"elicitation":{}}`)
	p.write(toolCall(1, "Ask", waitAMinute))
	contains(t, p.read(), "elicitation/create")
	p.write(cancellation(1))
	contains(t, p.read(), "notifications/cancelled")
	equal(t, "undone", receive(t, backend.undone), "Ask")
}

func stateIn(t *testing.T, answer string) string {
	var paused struct{ Result struct{ RequestState string } }
	must(t, json.Unmarshal([]byte(answer), &paused))
	contains(t, answer, "input_required")
	return paused.Result.RequestState
}

func retry(tool, state string) string {
	return toolCall(2, tool, "{}", modernMeta, `"inputResponses":{"a":`+allowed+`}`, fmt.Sprintf(`"requestState":%q`, state))
}

func TestThePersonsTimeCountsTowardTheWait(t *testing.T) {
	for _, test := range []struct {
		thinks, took time.Duration
		answer       string
	}{
		{20 * time.Second, time.Minute, "undecided []"},
		{5 * time.Minute, 5 * time.Minute, "undecided []"},
		{2 * time.Hour, 2 * time.Hour, "has expired"},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, start := startStdio(t, newScripted("a"), nil), time.Now()
			p.write(toolCall(1, "Ask", `{"Wait":60000000000,"Linger":true}`, modernMeta))
			state := stateIn(t, p.read())
			time.Sleep(test.thinks)
			p.write(retry("Ask", state))
			contains(t, p.read(), test.answer)
			equal(t, "time", time.Since(start), test.took)
		})
	}
}

func TestRequestStateIsProtectedAndWorksOnAnotherNode(t *testing.T) {
	backend := newScripted("a")
	one, two := startHTTP(t, backend, twoUsers())+"/mcp", startHTTP(t, backend, twoUsers())+"/mcp"
	state := stateIn(t, post(t, one, toolCall(1, "Ask", waitAMinute, modernMeta), modernHeaders(asAda, "Ask")...).body)
	for _, wrong := range []struct{ who, tool, state string }{
		{asBob, "Ask", state}, {asAda, "Echo", state}, {asAda, "Ask", "f" + state[1:]}, {asAda, "Ask", state[:len(state)-1]}, {asAda, "Ask", "x"},
	} {
		contains(t, post(t, two, retry(wrong.tool, wrong.state), modernHeaders(wrong.who, wrong.tool)...).body, "isError", "requestState")
	}
	equal(t, "decisions", backend.decided(), "")
	contains(t, post(t, two, retry("Ask", state), modernHeaders(asAda, "Ask")...).body, "Resume: undecided []")
	equal(t, "decisions", backend.decided(), "ada a allow")
}
