package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// These names nearly always mark a secret. A name that ordinary code uses too, such as secrets.py or config.json, is not
// among them, because a build in the sandbox would find that file empty.
const (
	secretFolders = ".ssh .gnupg .aws .azure .kube .password-store .secrets"
	secretFiles   = ".envrc .envrc.local .flaskenv .netrc _netrc .pgpass .my.cnf .mylogin.cnf .pypirc .git-credentials .htpasswd " +
		"id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk .vault-token .vault_pass .vault_pass.txt .vault-password " +
		".vault_password .s3cfg .boto .dockercfg .terraformrc terraform.rc credentials.tfrc.json .credentials.json " +
		"application_default_credentials.json rclone.conf .secret"
	// secretPaths are secret only in their folder.
	secretPaths = ".docker/config.json .cargo/credentials .cargo/credentials.toml .gem/credentials .streamlit/secrets.toml " +
		".dlt/secrets.toml .kamal/secrets .m2/settings-security.xml .config/gh/hosts.yml"
	// sampleFolders hold keys that are published with the code, and that builds and tests need.
	sampleFolders = "testdata fixtures node_modules site-packages"
)

// holdsSecret reports whether a file is secret by its name, or would show a command its credentials.
func (g *Guard) holdsSecret(p pathNames) bool {
	return p.credentials || slices.ContainsFunc(p.normalized, func(name string) bool {
		name = secret.Original(g.trimWorkspace(name))
		file := path.Base(name)
		isEnvVariant := (strings.HasPrefix(file, ".env-") || strings.HasPrefix(file, ".env_")) && !isSample(file[len(".env-"):])
		hasDotName := strings.HasPrefix(name, ".") || strings.Contains(name, "/.") // as each of the folders and paths has
		isListed := listed(secretFiles, file) || (hasDotName && (hasSegment(name, secretFolders) || hasSegment(name, secretPaths)))
		if isEnvFile(file) || isEnvVariant || isListed {
			return true
		}
		return (isKeyFile(file) || isDeploymentFile(file)) && !hasSegment(name, sampleFolders)
	})
}

func isEnvFile(name string) bool {
	return (strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env")) && !isSample(name)
}

func isSample(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return listed("example sample template dist", part) })
}

func isKeyFile(name string) bool {
	if stem, ok := strings.CutSuffix(name, ".pem"); ok {
		return !listed("ca cacert cert chain fullchain ca-bundle ca-certificates public", stem)
	}
	if stem, ok := strings.CutSuffix(name, ".json"); ok && !isSample(name) { // the names under which Google's consoles save a key
		return strings.HasPrefix(stem, "client_secret") || strings.Contains(stem, "-firebase-adminsdk-") ||
			listed("service-account service_account service-account-key serviceaccountkey", stem)
	}
	return listed(".key .p12 .pfx .p8 .jks .keystore .ppk .kdbx .keytab .kubeconfig", path.Ext(name))
}

// isDeploymentFile recognises Terraform's state and saved plans, the variables that it loads by itself, and Wrangler's.
func isDeploymentFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	isState := strings.Contains(name+".", ".tfstate.") || strings.HasSuffix(name, ".tfplan")
	isVariables := name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars") ||
		(strings.HasSuffix(name, ".tfvars") && strings.Contains(name, "secret"))
	return (isState || isVariables || strings.HasPrefix(name+".", ".dev.vars.")) && !isSample(name)
}

// Masks reports whether a file is .npmrc or one of its kin by its name, and is to be shown without its credentials.
func (g *Guard) Masks(target string) bool {
	return g.MaskOf(Action{Target: target}) != secret.None
}

// MaskOf returns the format in which the credentials of an action's file are to be hidden, or secret.None. The name of a
// link counts as well as its target's. What lets a worker read a secret file unasked, mode bypass or an allow rule, also lets
// it see credentials. An approval does not, since whoever gave it was not told of them.
func (g *Guard) MaskOf(a Action) secret.Format {
	format := secret.FormatOf(a.Target)
	if format == secret.None && a.GivenPath != a.Target {
		format = secret.FormatOf(a.GivenPath)
	}
	if format == secret.None {
		return secret.None
	}
	read := g.newCall(Action{Kind: Read, Target: a.Target})
	if all(g.compiled().scopes, func(s *scope) bool { return s.mode == Bypass || evaluator{guard: g, scope: s}.hasAllowRule(read) }) {
		return secret.None
	}
	return format
}

// showsCredentials reports whether an action's file holds credentials that the worker must not see.
func (g *Guard) showsCredentials(a Action) bool {
	format := g.MaskOf(a)
	if format == secret.None {
		return false
	}
	// A link may lead to the store, whose locks would be dropped by opening it.
	isPrivate := g.pathNames(g.resolve(a.Target), "").within(g.compiled().private)
	return !isPrivate && secret.File{Path: a.Target, Format: format}.HasCredentials()
}

// Withholds reports whether the worker must not see all that a file holds at this moment: it is hidden, or has credentials.
func (g *Guard) Withholds(target string) bool {
	return g.Hides(target) || g.showsCredentials(Action{Target: target})
}

// InOtherWorktree reports whether a real path lies in the worktree of another worker. That holds copies of the
// workspace's files under paths that no rule for the workspace matches. With several users, a worktree outside the
// worker's directories does not count, so that it is refused in the same words as any other path there.
func (g *Guard) InOtherWorktree(target string) bool {
	rest, ok := fsx.Rel(g.Worktrees, target)
	if !ok || (g.Confined && !withinAny(g.compiled().dirs, target)) {
		return false
	}
	name, _, _ := strings.Cut(rest, string(filepath.Separator))
	checkout := filepath.Join(g.Worktrees, name)
	return name == "" || (!fsx.Within(checkout, g.Worktree) && !fsx.Within(checkout, g.Workspace))
}
