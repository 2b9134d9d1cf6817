package claudecode

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// minVersion is the oldest that has every option and variable that Open relies on.
const minVersion = "2.1.280"

// CheckSignIn implements cli.Driver.
func (Driver) CheckSignIn(ctx context.Context, environment *cli.Environment) error {
	program := environment.Program
	version, err := environment.Output(ctx, []string{"--version"}, variables(""))
	if err != nil {
		return err
	}
	if err := checkVersion(program, version); err != nil {
		return err
	}
	answer, err := environment.Output(ctx, []string{noSettings, "auth", "status"}, variables(""))
	if err != nil {
		return err
	}
	var status struct {
		LoggedIn  *bool  `json:"loggedIn"`
		KeySource string `json:"apiKeySource"`
	}
	switch {
	case json.Unmarshal([]byte(answer), &status) != nil || status.LoggedIn == nil:
		return program.Unexpected(protocol, answer)
	case !*status.LoggedIn:
		return fault.New(fault.Rejected, "Claude Code is not signed in. %s", signInRemedy)
	case isAPIKey(status.KeySource):
		return cli.ErrAPIKey
	}
	return nil
}

// isAPIKey reports whether an apiKeySource is that of a key, such as the one of a Console account.
func isAPIKey(source string) bool { return source != "" && source != "none" && source != "oauth" }

// checkVersion returns an error unless printed begins with a version that is new enough.
func checkVersion(program cli.Program, printed string) error {
	version, _, _ := strings.Cut(printed, " ")
	if strings.Count(version, ".") < 2 {
		return program.Unexpected(protocol, printed)
	}
	return program.CheckVersion(version, minVersion, updateRemedy)
}
