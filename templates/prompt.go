package templates

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Placeholders are the values of {team_name}, {team_description}, {member_name},
// {member_description} and {leader_name} in [Template.SystemPromptTemplate].
type Placeholders struct {
	TeamName, TeamDescription, MemberName, MemberDescription, LeaderName string
}

// SystemPrompt returns the system prompt template filled in, then Prompt as it is.
func (t Template) SystemPrompt(values Placeholders) (string, error) {
	filled, err := values.fill(cmp.Or(t.SystemPromptTemplate, builtInSystemPrompt))
	if err != nil {
		return "", fmt.Errorf("system_prompt_template: %w", err)
	}
	if filled == "" || t.Prompt == "" {
		return filled + t.Prompt, nil
	}
	return filled + "\n\n" + t.Prompt, nil
}

// fill works as Python's str.format does with named fields. Values are never read again as a format.
func (p Placeholders) fill(format string) (string, error) {
	values := map[string]string{
		"team_name":          p.TeamName,
		"team_description":   p.TeamDescription,
		"member_name":        p.MemberName,
		"member_description": p.MemberDescription,
		"leader_name":        p.LeaderName,
	}
	var out strings.Builder
	for {
		at := strings.IndexAny(format, "{}")
		if at < 0 {
			return out.String() + format, nil
		}
		out.WriteString(format[:at])
		brace, rest := format[at:at+1], format[at+1:]
		if strings.HasPrefix(rest, brace) {
			out.WriteString(brace)
			format = rest[1:]
			continue
		}
		name, rest, closed := strings.Cut(rest, "}")
		if brace == "}" || !closed {
			return "", errors.New("a single " + brace + " has no partner; write " + brace + brace + " for a brace")
		}
		value, known := values[name]
		if !known {
			return "", fmt.Errorf("{%s} is no placeholder; use {team_name}, {team_description}, {member_name}, "+
				"{member_description} or {leader_name}, and {{ and }} for braces", text.Line(name, 40))
		}
		out.WriteString(value)
		format = rest
	}
}
