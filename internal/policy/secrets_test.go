package policy

import (
	"strings"
	"testing"
)

func TestSecretFilesAreKnownByName(t *testing.T) {
	g := newGuard(Context{})
	for name := range strings.FieldsSeq("terraform.tfstate infra/prod.tfstate.backup a.tfplan terraform.tfvars a.auto.tfvars.json " +
		"secrets.tfvars .dev.vars api/.dev.vars.staging .vault-token .docker/config.json .streamlit/secrets.toml client_secret_1.json " +
		"serviceAccountKey.json a.kdbx .secrets/a .env~ .env-production id_rsa.old") {
		expect(t, g, Ask, "Read "+name)
	}
	for name := range strings.FieldsSeq("main.tf prod.tfvars terraform.tfvars.example .dev.vars.example testdata/a.tfstate tfstate.go " +
		"config.json secrets.py .secrets.baseline pkg/kubeconfig .npmrc .env-example") {
		expect(t, g, Allow, "Read "+name)
	}
}

func TestCommandsThatWouldShowCredentialsAsk(t *testing.T) {
	const token = "_authToken=made-up\n"
	const url = "https://ada:made-up@git.invalid/"
	for _, row := range []struct {
		name, line string
		files      map[string]string
		want       Verdict
	}{
		{"a token", "cat .npmrc", map[string]string{"work/.npmrc": token}, Ask},
		{"a placeholder", "cat .npmrc", map[string]string{"work/.npmrc": "_authToken=${TOKEN}\n"}, Allow},
		{"a redirection", "rev < .npmrc", map[string]string{"work/.npmrc": token}, Ask},
		{"through a link", "grep -c a link", map[string]string{"work/.npmrc": token, "work/link": "-> .npmrc"}, Ask},
		{"a remote", "git remote -v", map[string]string{"work/.git/config": "url = " + url}, Ask},
		{"a remote's name", "git remote", map[string]string{"work/.git/config": "url = " + url}, Allow},
		{"a plain remote", "git remote -v", map[string]string{"work/.git/config": "url = git@git.invalid:a"}, Allow},
		{"the user's insteadOf", "git remote -v", map[string]string{"home/.gitconfig": `[url "` + url + `"]`}, Ask},
		{"a reflog", "git log -g", map[string]string{"work/.git/logs/HEAD": "pull " + url}, Ask},
		{"the log", "git log", map[string]string{"work/.git/logs/HEAD": "pull " + url}, Allow},
	} {
		t.Run(row.name, func(t *testing.T) {
			row.files["work/.git/HEAD"] = ""
			_, g := onDisk(t, Context{}, row.files)
			expectLines(t, g, row.want, row.line)
			expectLines(t, inSandbox(g), Allow, row.line) // the sandbox takes the credentials out
		})
	}
}

func TestGitOutsideARepositoryComparesNoFoldersUnasked(t *testing.T) {
	_, g := onDisk(t, Context{}, map[string]string{"work/old.app/.env": "a", "work/new.app/.env": "b", "work/a.txt": "", "work/b.txt": ""})
	expectLines(t, g, Ask, "git diff old.app new.app")
	expectLines(t, g, Allow, "git diff a.txt b.txt")
}

func TestOtherWorktreesAreRefusedInEveryMode(t *testing.T) {
	for name, own := range map[string]string{"without a worktree": "", "with one": "/data/trees/own"} {
		t.Run(name, func(t *testing.T) {
			g := newGuard(Context{Mode: Bypass})
			g.Worktrees, g.Worktree = "/data/trees", own
			expect(t, g, Refuse, "Read /data/trees/other/a", "Grep /data/trees", "Glob /data/trees/other", "Bash cat /data/trees/other/a")
			expect(t, g, Allow, "Read a")
		})
	}
}

func TestAnotherUsersWorktreeIsRefusedLikeAnyOutsidePath(t *testing.T) {
	g := newGuard(Context{Mode: Bypass})
	g.Worktrees, g.Confined = "/data/trees", true
	got, want := g.Decide(g.File(Read, "/data/trees/other/a")), g.Decide(g.File(Read, "/data/elsewhere"))
	if got != want || got.Verdict != Refuse {
		t.Errorf("got %v, want the refusal %v", got, want)
	}
}

// holdsSecret looks at these lists only for a path with such a name in it.
func TestSecretFoldersAndPathsStartWithADot(t *testing.T) {
	for name := range strings.FieldsSeq(secretFolders + " " + secretPaths) {
		if !strings.HasPrefix(name, ".") {
			t.Errorf("%s would not be found", name)
		}
	}
}
