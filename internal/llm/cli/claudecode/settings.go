package claudecode

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
)

// defaults are the settings that /model and /effort save.
type defaults struct {
	Model  string `json:"model,omitempty"`
	Effort string `json:"effortLevel,omitempty"`
}

// userSettings is what still holds of the user's settings.json: the default model, and the way to the network.
type userSettings struct {
	defaults
	Env struct {
		Model        string `json:"ANTHROPIC_MODEL"`
		Proxy        string `json:"HTTPS_PROXY"`
		PlainProxy   string `json:"HTTP_PROXY"`
		Certificates string `json:"NODE_EXTRA_CA_CERTS"`
	} `json:"env"`
}

// workerSettings is the file of --settings.
type workerSettings struct {
	defaults
	// PeerMessages is for those of the user's other sessions, each of which would start a turn.
	PeerMessages string `json:"crossSessionInbound"`
}

// readUserSettings ignores a file that is missing or invalid, as claude -p does.
func readUserSettings(environment *cli.Environment) (user userSettings) {
	folder := environment.Folder("CLAUDE_CONFIG_DIR", ".claude")
	if !filepath.IsAbs(folder) { // It would be one in the project.
		return userSettings{}
	}
	content, err := os.ReadFile(filepath.Join(folder, "settings.json"))
	if err != nil || json.Unmarshal(content, &user) != nil {
		return userSettings{}
	}
	return user
}

func (u userSettings) variables() (list []string) {
	add := func(name, value string) {
		if value != "" {
			list = append(list, name+"="+value)
		}
	}
	add("ANTHROPIC_MODEL", u.Env.Model)
	add("HTTPS_PROXY", cmp.Or(u.Env.Proxy, u.Env.PlainProxy))
	add("NODE_EXTRA_CA_CERTS", u.Env.Certificates)
	return list
}
