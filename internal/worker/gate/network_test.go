package gate

import (
	"context"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestAnApprovalOpensHostsForItsCallAlone(t *testing.T) {
	f := newFixture(t, policy.AcceptEdits)
	f.gate.Guard.Sandboxed = func() bool { return true }
	f.action.Domains = "go.dev"
	request := f.request()
	f.equal("grant", request.Grant, policy.Grant{Kind: policy.Network, Hosts: "go.dev"})
	f.answersKey, f.answers = request.Key, Answers{Answered: true, Allowed: true}
	grantsOf := func(action policy.Action) (grants []policy.Grant) {
		prepare := func(_ context.Context, call tool.Call) (policy.Action, tool.Run, error) {
			return action, func(ctx context.Context) (result tool.Result, err error) {
				grants, err = call.Grants(ctx)
				return result, err
			}, nil
		}
		_, err := f.gate.Call(t.Context(), tool.Tool{Definition: tool.Definition{Name: f.name}, Prepare: prepare}, f.call, func() error { return nil })
		f.equal("error", err, nil)
		return grants
	}
	f.equal("the approved call's grants", grantsOf(f.action), []policy.Grant{request.Grant})
	f.equal("another call's grants", grantsOf(policy.Action{Kind: policy.Command, Target: "touch x"}), []policy.Grant(nil))
	f.equal("the grant for a hook", f.gate.hookQuestion(f.call, f.action, "why").grant, policy.Grant{Kind: policy.Command, Target: "touch x", Hook: true})
}
