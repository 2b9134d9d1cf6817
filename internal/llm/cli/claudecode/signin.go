package claudecode

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	// minVersion is the oldest that has every option and variable that Open relies on.
	minVersion     = "2.1.280"
	maxStatusBytes = 64 << 10
	askTimeout     = 30 * time.Second
)

// CheckSignIn implements cli.Driver.
func (Driver) CheckSignIn(ctx context.Context, environment *cli.Environment) error {
	program := environment.Program
	version, err := ask(ctx, environment, "--version")
	if err != nil {
		return err
	}
	if err := checkVersion(program, version); err != nil {
		return err
	}
	answer, err := ask(ctx, environment, noSettings, "auth", "status")
	if err != nil {
		return err
	}
	var status struct {
		LoggedIn  *bool  `json:"loggedIn"`
		KeySource string `json:"apiKeySource"`
	}
	switch {
	case json.Unmarshal([]byte(answer), &status) != nil || status.LoggedIn == nil:
		return strayOutput(program, answer)
	case !*status.LoggedIn:
		return fault.New(fault.Rejected, "Claude Code is not signed in. %s", signInRemedy)
	case status.KeySource != "" && status.KeySource != "none":
		return cli.ErrAPIKey
	}
	return nil
}

// ask returns what a command prints. Its exit code is no error, since that of auth status is 1 when signed out.
func ask(ctx context.Context, environment *cli.Environment, args ...string) (string, error) {
	program := environment.Program
	ctx, cancel := context.WithTimeout(ctx, min(program.Timeout, askTimeout))
	defer cancel()
	process, err := environment.Start(ctx, args, variables(""))
	if err != nil {
		return "", err
	}
	_ = process.Stdin.Close() // It is asked nothing.
	output, err := io.ReadAll(io.LimitReader(process.Stdout, maxStatusBytes))
	switch {
	case ctx.Err() != nil:
		return "", fault.New(fault.Unreachable, "%s did not answer in time. Run it in a terminal to see why", program.Command)
	case len(output) == 0:
		return "", process.Crashed()
	}
	return string(output), err
}

// checkVersion returns an error unless printed begins with a version that is new enough.
func checkVersion(program cli.Program, printed string) error {
	switch version := numbersOf(printed); {
	case version == nil:
		return strayOutput(program, printed)
	case slices.Compare(version, numbersOf(minVersion)) < 0:
		return tooOld(program, fmt.Sprintf("it is %d.%d.%d", version[0], version[1], version[2]))
	}
	return nil
}

func numbersOf(version string) []int {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return nil
	}
	return []int{major, minor, patch}
}

func tooOld(program cli.Program, evidence string) *fault.Error {
	return fault.New(fault.Rejected, "%s is too old (%s): workers need Claude Code %s or later. Run `claude update`",
		program.Command, evidence, minVersion)
}
