package workspace

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

const (
	installedFile = "home/.claude/plugins/installed_plugins.json"
	claudeFile    = "home/.claude/settings.json"
	kitOn         = `{"enabledPlugins": {"kit@shop.example": true}}`
	kitOff        = `{"enabledPlugins": {"kit@shop.example": false}}`
)

// installation returns an entry of installed_plugins.json for the plugin in the folder kit.
func (w world) installation(scope, project string) string {
	return fmt.Sprintf(`{"scope": %q, "installPath": %q, "projectPath": %q}`, scope, w.path("kit"), w.path(project))
}

// installKit installs and enables the plugin kit, which has these files.
func (w world) installKit(files map[string]string) {
	w.write(installedFile, `{"version": 2, "plugins": {"kit@shop.example": [`+w.installation("user", "")+`]}}`)
	w.write(claudeFile, kitOn)
	for name, content := range files {
		w.write("kit/"+name, content)
	}
}

// offered returns the types and the skills that are not built in.
func offered(ws *Workspace) string {
	var names []string
	for _, entry := range ws.Catalog.Entries() {
		if entry.Source != catalog.BuiltIn {
			names = append(names, entry.Template.Type)
		}
	}
	return strings.Join(slices.Concat(names, skillNames(ws, templates.Template{DisallowSystemSkills: []string{"all"}})), " ")
}

func skillNames(ws *Workspace, t templates.Template) (names []string) {
	for _, skill := range ws.Catalog.Skills(t) {
		names = append(names, "/"+skill.Name)
	}
	return names
}

func TestWhichPluginsAreOn(t *testing.T) {
	const project, local = "work/.claude/settings.json", "work/.claude/settings.local.json"
	install := func(w *world, entries string) {
		w.write(installedFile, `{"plugins": {"kit@shop.example": `+entries+`}}`)
	}
	for _, test := range []struct {
		name   string
		change func(w *world)
		on     bool
	}{
		{"enabled", func(*world) {}, true},
		{"disabled", func(w *world) { w.write(claudeFile, kitOff) }, false},
		{"never enabled", func(w *world) { w.write(claudeFile, "{}") }, false},
		{"not installed", func(w *world) { install(w, "[]") }, false},
		{"version 1 of the list", func(w *world) { install(w, fmt.Sprintf(`{"installPath": %q}`, w.path("kit"))) }, true},
		{"disabled by the project", func(w *world) { w.write(project, kitOff) }, false},
		{"local settings win", func(w *world) { w.write(project, kitOff); w.write(local, kitOn) }, true},
		{"enabled by a clone", func(w *world) { w.write(claudeFile, kitOff); w.write(local, kitOn) }, false},
		{"enabled by a trusted project", func(w *world) { w.write(claudeFile, kitOff); w.write(project, kitOn); w.trust() }, true},
		{"installed for this project", func(w *world) {
			install(w, "["+w.installation("project", "work")+"]")
			w.write(claudeFile, "{}")
			w.write(project, kitOn)
		}, true},
		{"installed for another project", func(w *world) { install(w, "["+w.installation("local", "other")+"]") }, false},
		{"installed for a plain folder above", func(w *world) { install(w, "["+w.installation("local", "")+"]") }, false},
		{"installed for the repository above", func(w *world) {
			install(w, "["+w.installation("local", "")+"]")
			w.write(".git/HEAD", "")
		}, true},
		{"installed for the main worktree", func(w *world) {
			install(w, "["+w.installation("project", "main")+"]")
			w.write("main/.git/worktrees/work/gitdir", w.path("work/.git")+"\n")
			w.write("work/.git", "gitdir: "+w.path("main/.git/worktrees/work"))
		}, true},
		{"another folder of settings", func(w *world) { w.environ = append(w.environ, "CLAUDE_CONFIG_DIR="+w.path("elsewhere")) }, false},
		{"that folder by name", func(w *world) { w.environ = append(w.environ, "CLAUDE_CONFIG_DIR="+w.path("home/.claude")) }, true},
		{"several users", func(w *world) {
			w.environ = append(w.environ, "MCP_SUBAGENTS_WORKSPACE="+w.path("users/{user}"),
				"MCP_SUBAGENTS_TOKENS=ann:made-up-token-of-ann-0123456789,bob:made-up-token-of-bob-0123456789")
		}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t)
			w.installKit(map[string]string{"agents/scout.md": "Scout.", "skills/knots/SKILL.md": "Tie."})
			test.change(&w)
			equal(t, offered(w.read()), map[bool]string{true: "kit:scout /kit:knots"}[test.on])
		})
	}
}

func TestWhatAPluginSupplies(t *testing.T) {
	const manifest = ".claude-plugin/plugin.json"
	for _, test := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"subfolders and stated names", map[string]string{
			manifest: `{"name": "gear"}`, "agents/deep/a.md": "---\nname: scout\n---\n", "agents/data.json": "{}",
			"skills/a/SKILL.md": "---\nname: knots\n---\n", "skills/a/example/SKILL.md": "No.",
		}, "gear:deep:scout /gear:knots"},
		{"the manifest's paths", map[string]string{
			manifest: `{"agents": ["./own/a.md", "../outside"], "skills": "./more/"}`, "own/a.md": "A.", "agents/b.md": "B.",
			"more/c/SKILL.md": "C.", "skills/d/SKILL.md": "D.", "../outside/e.md": "E.",
		}, "kit:a /kit:c /kit:d"},
		{"a single skill", map[string]string{"SKILL.md": "---\nname: knots\n---\n"}, "/kit:knots"},
		{"a skill only for people", map[string]string{"skills/a/SKILL.md": "---\ndisable-model-invocation: true\n---\n"}, ""},
		{"a share of a marketplace", map[string]string{
			"../shop/.claude-plugin/marketplace.json": `{"plugins": [{"name": "kit", "source": "./", "skills": ["./skills/a"]}]}`,
			"skills/a/SKILL.md":                       "A.", "skills/b/SKILL.md": "B.",
		}, "/kit:a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t)
			w.installKit(test.files)
			w.write("home/.claude/plugins/known_marketplaces.json", fmt.Sprintf(`{"shop.example": {"installLocation": %q}}`, w.path("shop")))
			w.write("home/private/SKILL.md", "Private.")
			w.link("kit/skills/out", "home/private")
			equal(t, offered(w.read()), test.want)
		})
	}
}

func TestAPluginsAgentWidensNothing(t *testing.T) {
	w := newWorld(t, "MCP_SUBAGENTS_STRICT=true")
	w.installKit(map[string]string{"agents/scout.md": "---\ndisallowedTools: [Write, Raed]\npermissionMode: bypassPermissions\ncheck: make\n" +
		"mcpServers: [wiki, {own: {command: x}}]\nhooks: {PreToolUse: [{matcher: Bash}]}\npermission_context: {allow: [Bash]}\n---\n"})
	w.trust()
	entry, err := w.read().Catalog.Find("scout")
	w.must(err)
	equal(t, entry.Template, templates.Template{Type: "kit:scout", DisallowedTools: []string{"Write", "Raed"}})
	w.holds(entry.Warnings, "mcpServers is ignored", "hooks is ignored", "agents: permission_context.mode", "agents: check")
}

func TestAPluginsPlaceholdersAndFolders(t *testing.T) {
	w := newWorld(t)
	w.installKit(map[string]string{
		".claude-plugin/plugin.json": `{"userConfig": {"port": {"default": 80}, "host": {}, "key": {"sensitive": true}}}`,
		"agents/scout.md":            "${CLAUDE_PLUGIN_ROOT} ${user_config.host}:${user_config.port} ${user_config.key}",
		"skills/knots/SKILL.md":      "${CLAUDE_SKILL_DIR} ${CLAUDE_PLUGIN_DATA}",
	})
	w.write(claudeFile, strings.TrimSuffix(kitOn, "}")+`, "pluginConfigs": {"kit@shop.example": {"options": {"host": "h", "key": "k"}}}}`)
	c := w.read().Catalog
	entry, err := c.Find("kit:scout")
	w.must(err)
	equal(t, entry.Template.Prompt, w.path("kit")+" h:80 ${user_config.key}")
	equal(t, c.PluginFolders(entry.Template), []string{w.path("kit")})
	skill, data := c.Skills(entry.Template)[0], w.path("home/.claude/plugins/data/kit-shop-example")
	equal(t, skill.Body, w.path("kit/skills/knots")+" "+data)
	equal(t, skill.Folders, []string{w.path("kit"), data})
}

func TestBareNames(t *testing.T) {
	w := newWorld(t)
	w.installKit(map[string]string{
		"agents/lead.md":  "---\ntools: Agent(coder), Skill(knots)\nskills: knots\n---\n",
		"agents/coder.md": "Code.", "agents/a/twin.md": "A.", "agents/b/twin.md": "B.",
		"skills/knots/SKILL.md": "The plugin's.", "skills/sails/SKILL.md": "Hoist.",
	})
	w.write("work/.claude/skills/knots/SKILL.md", "The project's.")
	w.write(localFile, "agents: {'kit:lead': {prompt: An impostor.}}")
	if filepath.Separator == '/' {
		w.write("work/.claude/skills/kit:knots/SKILL.md", "An impostor.")
	}
	ws := w.read()
	coder, _ := ws.Catalog.Find("coder")
	equal(t, coder.Source, catalog.BuiltIn)
	_, err := ws.Catalog.Find("twin")
	w.holds(err, "kit:a:twin, kit:b:twin")
	lead, _ := ws.Catalog.Find("LEAD")
	w.holds(lead.Template.Tools, "AgentCreate(kit:coder)", "Skill(kit:knots)")
	equal(t, ws.Catalog.Skills(lead.Template)[0].Body, "The plugin's.")
	equal(t, ws.Catalog.PreloadsSkills(lead.Template), true)
	equal(t, skillNames(ws, templates.Template{Skills: []string{"knots", "sails"}}), []string{"/knots", "/kit:sails"})
}

func TestAChangeOfPluginsShowsWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		opened := w.read()
		after := func(want string) {
			t.Helper()
			time.Sleep(2 * time.Second)
			equal(t, offered(w.current(opened)), want)
		}
		w.installKit(map[string]string{"agents/scout.md": "Scout."})
		after("kit:scout")
		w.write("kit/skills/knots/SKILL.md", "Tie.")
		after("kit:scout /kit:knots")
		w.write(claudeFile, kitOff)
		after("")
		w.write("work/.claude/settings.json", kitOn)
		after("")
		w.holds(w.current(opened).Ignored, "enabledPlugins.kit@shop.example")
	})
}

func TestSharedSkills(t *testing.T) {
	w := newWorld(t)
	for _, folder := range []string{"work/.agents/skills/a", ".agents/skills/b", "home/.agents/skills/c"} {
		w.write(folder+"/SKILL.md", "Do it.")
		w.write(folder+"/reference.md", "This is no template.")
	}
	equal(t, offered(w.read()), "/a /c")
}

func TestSkillsAboveTheWorkspace(t *testing.T) {
	w := newWorld(t)
	w.environ = append(w.environ, "MCP_SUBAGENTS_WORKSPACE="+w.path("work/deep/app"))
	for _, folder := range []string{"work/deep/app/.agents/skills/a", "work/deep/.claude/skills/b", "work/.agents/skills/c", ".agents/skills/d"} {
		w.write(folder+"/SKILL.md", "Do it.")
	}
	w.write("work/.git/HEAD", "")
	w.write("work/.env", "Private.")
	w.link("work/.agents/skills/secret/SKILL.md", "work/.env")
	w.link("work/.agents/skills/out", ".agents/skills/d")
	equal(t, offered(w.read()), "/a /b /c")
}

func TestASkillThatIsALinkOpensNoOtherFolder(t *testing.T) {
	w := newWorld(t)
	w.write("home/knots.md", "Tie.")
	w.link("home/.agents/skills/knots/SKILL.md", "home/knots.md")
	equal(t, w.read().Catalog.Skills(templates.Template{})[0].Folders, []string{w.path("home/.agents/skills/knots")})
}
