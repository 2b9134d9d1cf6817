package secret

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// MaxFile is the size of the largest settings file whose credentials are looked for.
const MaxFile = 16 << 20

// Format is the syntax of a settings file that may hold credentials among the settings that a build needs.
type Format int

// The formats. In all but None, a URL's password is a credential.
const (
	None       Format = iota // any other file
	URLs                     // no setting is a credential by its name
	GitConfig                // also a password, token or extraheader
	Properties               // INI, TOML and the like, with "name = value" or "name value"
	Terraform                // variables, among which a key is often a tag's or a table's
	YAML
	XML
	Composer // auth.json
)

// FormatOf tells by a file's path whether it is .npmrc or one of its kin, and in which format.
func FormatOf(file string) Format {
	file = Original(strings.ToLower(filepath.ToSlash(file)))
	dir, name := path.Split(file)
	switch name {
	case ".npmrc", "npmrc", ".pnpmrc", ".yarnrc", "bunfig.toml", ".bunfig.toml", "pip.conf", "pip.ini", "uv.toml", "auth.toml",
		"poetry.toml", "pdm.toml", "gradle.properties", "local.properties", "sentry.properties", ".sentryclirc", "hgrc", ".hgrc":
		return Properties
	case ".yarnrc.yml", ".yarnrc.yaml", ".condarc", ".mambarc", ".gemrc":
		return YAML
	case "nuget.config", "settings.xml":
		return XML
	case "auth.json":
		return Composer
	case ".gitconfig", ".gitmodules", ".lfsconfig":
		return GitConfig
	}
	folder := path.Base(dir)
	inGitDir := strings.Contains(dir, ".git/") || strings.Contains(dir, "/.bare/")
	switch {
	case folder == ".cargo" && (name == "config.toml" || name == "config"):
		return Properties
	case strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars"):
		return Terraform
	case folder == ".bundle" && name == "config":
		return YAML
	case (inGitDir || folder == "git") && (name == "config" || name == "config.worktree"):
		return GitConfig
	case inGitDir && (name == "fetch_head" || strings.Contains(dir, "/logs/refs/") || (folder == "logs" && name == "head")):
		return URLs
	}
	return None
}

// Original returns the path of the file of which path is a backup by its name, or else path itself.
func Original(path string) string {
	for _, suffix := range []string{"~", ".bak", ".backup", ".old", ".orig", ".save"} {
		path = strings.TrimSuffix(path, suffix)
	}
	return path
}

// File is a settings file with its format.
type File struct {
	Path   string
	Format Format
}

// Read returns the file's content, or nothing if it is no regular file or cannot be read. Such a file shows no credential.
func (f File) Read() []byte {
	if info, err := os.Stat(f.Path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, MaxFile))
	return data
}

// HasCredentials reports whether the file holds a credential at this moment.
func (f File) HasCredentials() bool { return f.Format != None && f.Format.HasCredentials(f.Read()) }
