package trust

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// toolsKey names a tools list in notes and grants. Only a part of such a list is ever lost.
const toolsKey = "tools (what the user's own list leaves out)"

// A choice is a part of a workspace's files that needs trust only where it goes beyond the user's [Bounds].
//
// The bounds can differ between the terminal in which a person gives the trust and the IDE's server. So a grant records
// every choice, whether it was beyond them or not, and each process judges by its own.
type choice struct {
	file, key string
	value     any // for its JSON form
	beyond    bool
	drop      func() // takes away what is beyond the bounds
}

func (c choice) part() Part {
	value, _ := json.Marshal(c.value) // Valid settings and templates are plain data.
	return Part{File: c.file, Key: c.key, Value: string(value)}
}

// id names the choice in a grant.
func (c choice) id() string { return c.file + ": " + c.key }

// digest identifies the choice's value in a grant.
func (c choice) digest() string { return hash(c.part().Value)[:32] }

// enforce drops the choices that are beyond the bounds and not approved, and returns them.
func (d *Decision) enforce(choices []choice) (lost []Part) {
	for _, c := range choices {
		if c.beyond && !d.approves(c) {
			lost = append(lost, c.part())
			c.drop()
		}
	}
	return lost
}

func (d *Decision) approves(c choice) bool {
	approved, known := d.approved[c.id()]
	return known && approved == c.digest()
}

// choices returns all that the workspace's settings and templates choose.
func (d *Decision) choices() []choice {
	l := d.Limits(GoCode{})
	all := slices.Concat(l.aliasChoices(), l.modelChoices(), l.leaderChoices())
	for _, entry := range slices.Concat(d.request.Inline, d.Templates().Entries) {
		all = append(all, l.typeChoice(entry))
		all = append(all, l.templateChoices(&entry)...)
	}
	return all
}

// LimitModels takes out of d.Settings the models that the workspace may not choose, and returns those parts.
func (d *Decision) LimitModels() []Part {
	l := d.Limits(GoCode{})
	lost := d.enforce(l.aliasChoices()) // These go first, because the rest is judged by the aliases that stay.
	return append(lost, d.enforce(l.modelChoices())...)
}

// LeaderTools returns the ceiling for the configuration's tools, which is nil if they are the user's own or approved,
// and the part that is lost to it.
func (l *Limits) LeaderTools() (*catalog.Ceiling, []Part) {
	choices := l.leaderChoices()
	if len(choices) == 0 || l.decision.approves(choices[0]) {
		return nil, nil
	}
	return l.ceiling, l.decision.enforce(choices)
}

// Restrict takes out of one of the workspace's templates all that lacks trust, and returns those parts. usable is false
// if that is the whole template.
func (l *Limits) Restrict(entry *catalog.Entry) (lost []Part, usable bool) {
	d := l.decision
	if lost := d.enforce([]choice{l.typeChoice(*entry)}); len(lost) > 0 {
		return lost, false
	}
	if !d.Trusted {
		entry.Untrusted = true
		entry.Template, lost = Narrow(entry.Template, d.Fence.Relative(entry.Source))
	}
	if !d.approves(l.newChoice(*entry, toolsKey, entry.Template.Tools)) {
		entry.Ceiling = l.ceiling
	}
	return append(lost, d.enforce(l.templateChoices(entry))...), true
}

func (l *Limits) aliasChoices() (choices []choice) {
	s := &l.decision.Settings
	for _, alias := range slices.Sorted(maps.Keys(s.Aliases)) {
		// A name that the user has for another provider must not be turned to this one either.
		redirects := l.isOtherProvider(l.bounds.ProviderFor(alias, nil))
		choices = append(choices, choice{
			file: s.File, key: "model_aliases." + alias, value: s.Aliases[alias],
			beyond: redirects || !l.isOwn(alias), drop: func() { delete(s.Aliases, alias) },
		})
	}
	return choices
}

// modelChoices returns the configuration's model and fallbacks. They replace the user's, so one that leads nowhere is
// beyond the bounds too.
func (l *Limits) modelChoices() (choices []choice) {
	s := &l.decision.Settings
	if s.Model != "" {
		choices = append(choices, choice{file: s.File, key: "model", value: s.Model, beyond: !l.isOwn(s.Model), drop: func() { s.Model = "" }})
	}
	if len(s.Fallbacks) > 0 {
		own := filter(s.Fallbacks, l.isOwn)
		choices = append(choices, choice{
			file: s.File, key: "fallback_models", value: s.Fallbacks,
			beyond: len(own) < len(s.Fallbacks), drop: func() { s.Fallbacks = own },
		})
	}
	return choices
}

// leaderChoices returns the configuration's tools, if it has any. The ceiling takes away what is beyond the bounds.
func (l *Limits) leaderChoices() []choice {
	s := l.decision.Settings
	if len(s.Tools) == 0 {
		return nil
	}
	return []choice{{file: s.File, key: toolsKey, value: s.Tools, beyond: l.ceiling.Exceeds(s.Tools), drop: func() {}}}
}

// newChoice returns a choice in a template that is within the bounds.
func (l *Limits) newChoice(entry catalog.Entry, key string, value any) choice {
	d := l.decision
	file := d.Fence.Relative(entry.Source)
	if file == d.Settings.File {
		key = "agents." + entry.Template.Type + "." + key
	}
	return choice{file: file, key: key, value: value, drop: func() {}}
}

// typeChoice returns the choice of a template's name. Its value is the whole template, since all of it takes the other's place.
func (l *Limits) typeChoice(entry catalog.Entry) choice {
	c := l.newChoice(entry, "type (it would replace the template "+entry.Template.Type+")", entry.Template)
	c.beyond = l.isReserved(entry.Template)
	return c
}

// templateChoices returns the choices that a template makes, apart from its name.
func (l *Limits) templateChoices(entry *catalog.Entry) (choices []choice) {
	t := &entry.Template
	add := func(key string, value any, beyond bool, drop func()) {
		c := l.newChoice(*entry, key, value)
		c.beyond = beyond
		c.drop = drop
		choices = append(choices, c)
	}
	if model := catalog.ModelOf(*t); model != "" {
		add("model", model, l.isElsewhere(model), func() { t.Provider, t.Model = "", "" })
	}
	if len(t.FallbackModels) > 0 {
		kept := filter(t.FallbackModels, func(model string) bool { return !l.isElsewhere(model) })
		add("fallback_models", t.FallbackModels, len(kept) < len(t.FallbackModels), func() { t.FallbackModels = kept })
	}
	if len(t.Tools) > 0 { // The entry's ceiling takes away what is beyond the bounds.
		add(toolsKey, t.Tools, l.ceiling.Exceeds(t.Tools), func() {})
	}
	if t.Memory != "" && t.Memory != "none" {
		inWorkspace := t.Memory == "project" || t.Memory == "local"
		add("memory", t.Memory, !inWorkspace || !l.ceiling.Has("Memory"), func() { t.Memory = "" })
	}
	if len(t.Skills) > 0 {
		add("skills", t.Skills, !l.ceiling.Has("Skill"), func() { t.Skills = []string{} })
	}
	if len(t.TasksContext.Tasks) > 0 {
		add("tasks_context", t.TasksContext, !l.ceiling.HasTaskTools(), func() { t.TasksContext = templates.TasksContext{} })
	}
	return choices
}

// filter returns the names to keep, or nil if there are none.
func filter(names []string, keep func(string) bool) (kept []string) {
	for _, name := range names {
		if keep(name) {
			kept = append(kept, name)
		}
	}
	return kept
}
