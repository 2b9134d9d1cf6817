package templates

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// A Skill is what a SKILL.md says, by the Agent Skills standard and Claude Code's additions to it.
type Skill struct {
	// Title is the header's name, which may be missing or differ from the folder's.
	Title string
	// Description says when to use it: description, else the body's first paragraph, and then when_to_use.
	Description string
	// Body is the instructions.
	Body string
	// Arguments names its arguments, in order.
	Arguments []string
	// DisallowedTools are those that it asks not to be used with.
	DisallowedTools []string
	// DisableModelInvocation says that it is only for a person to invoke.
	DisableModelInvocation bool
}

// ParseSkill reads the content of a file named SKILL.md, whose path is not opened. Other keys than those of [Skill] are
// ignored, so allowed-tools grants nothing. Errors read as those of [Parse].
func ParseSkill(path string, data []byte) (Skill, error) {
	r := &reader{path: path}
	if err := r.parse(data); err != nil {
		return Skill{}, err
	}
	description := cmp.Or(r.t.Description, firstParagraph(r.t.Prompt))
	disabled, isFlag := flagOf(r.root.Get("disablemodelinvocation").Text)
	return Skill{
		Title:           strings.TrimSpace(r.root.Get("name").Text),
		Description:     strings.TrimSpace(description + " " + flatText(r.root.Get("whentouse"))),
		Body:            r.t.Prompt,
		Arguments:       strings.Fields(strings.Join(r.names(r.root.Get("arguments")), " ")),
		DisallowedTools: r.names(r.root.Get("disallowedtools")),
		// A value that cannot be read was most likely meant to disable.
		DisableModelInvocation: disabled || !isFlag,
	}, nil
}

// isSkillKey reports whether a folded key is one that a skill's header has, and that holds no restriction of an agent's.
func isSkillKey(name string) bool {
	return slices.Contains([]string{"whentouse", "arguments", "argumenthint", "disablemodelinvocation", "userinvocable",
		"compatibility", "paths"}, name)
}

// flatText reads prose, also where YAML took it for a list, or for a map because of a colon.
func flatText(n *document.Node) string {
	parts := readEach(n.Items, func(item *document.Node) string {
		if n.Kind == document.Map {
			return item.Key + ": " + flatText(item)
		}
		return flatText(item)
	})
	return strings.TrimSpace(n.Text + strings.Join(parts, ", "))
}

// firstParagraph returns the first paragraph of Markdown that is more than a heading, or else that heading.
func firstParagraph(body string) (first string) {
	for paragraph := range strings.SplitSeq(body, "\n\n") {
		paragraph = strings.TrimSpace(paragraph)
		isHeading := strings.HasPrefix(paragraph, "#") && !strings.Contains(paragraph, "\n")
		if paragraph != "" && !isHeading {
			return strings.TrimLeft(paragraph, "# ")
		}
		first = cmp.Or(first, strings.TrimLeft(paragraph, "# "))
	}
	return first
}
