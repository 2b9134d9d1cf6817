package secret

import (
	"strings"
	"testing"
)

func TestMaskAndStrip(t *testing.T) {
	// A credential stands between « and ». Strip also drops the @ after one.
	for _, row := range []struct{ name, path, content string }{
		{"npm", ".npmrc", "always-auth=true\n//npm.invalid/:_authToken=«npm_made-up»\r\n; _auth = \"«bWFkZTp1cA==»\"\n//a/:_password=«a b»\n"},
		{"placeholders", ".npmrc", "_authToken=${NPM_TOKEN}\n_auth=$AUTH\n_password=\nregistry=https://ada:${PASS}@npm.invalid/\n"},
		{"a placeholder's default", ".yarnrc.yml", "npmAuthToken: \"«${TOKEN:-made-up}»\"\nnpmAuthIdent: ${IDENT:-}\n"},
		{"yarn 1", ".yarnrc", "\"//npm.invalid/:_authToken\" \"«made-up»\"\nregistry \"http://npm.invalid:8080/@scope\"\n"},
		{"yarn", ".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthToken: >-\n      «made-up»\n    npmAlwaysAuth: true\n"},
		{"bun", "bunfig.toml", `a = { token = "«made-up»", url = "https://npm.invalid", password = '«up»' }`},
		{"pip", "pip.conf", "index-url = https://«ada@example.com:made/up»@pypi.invalid/simple\n"},
		{"a token in a query, in a backup", "uv.toml.bak", `url = "https://pypi.invalid/?token=«made-up»"`},
		{"cargo", "x/.cargo/config.toml", "[registries.a]\ntoken = \"«Bearer made-up»\"\ncredential-provider = \"cargo:token\"\n"},
		{"gradle", "gradle.properties", "org.gradle.jvmargs=-Xmx2g\nsonar.projectKey=a\nsigningKey=«made\\\n  up»\ngpr.key «made-up»\n"},
		{"bundler", ".bundle/config", "BUNDLE_PATH: \"vendor\"\nBUNDLE_BUILD__PG: \"-x\"\nBUNDLE_GEMS__INVALID: \"«ada:made-up»\"\n"},
		{"terraform", "prod.tfvars", "region = \"north\"\ndb_password = \"«made-up»\"\nssh_key = <<EOT\n«made\nup»\nEOT\n"},
		{"keys that open nothing", "dev.tfvars", "tags = [{ key = \"Name\", value = \"a\" }]\nhash_key = \"id\"\n# the token is in the vault\n"},
		{"terraform as JSON", "dev.tfvars.json", `{"key": "Name", "access_key": "«made-up»"}`},
		{"maven", "settings.xml", "<id>a</id><password>\n «made-up»\n</password><password>${env.PASS}</password>" +
			"<name>Private-Token</name>\n<value>«made-up»</value>"},
		{"nuget", "NuGet.Config", `<add key="Username" value="ada"/><add value="«made>up»" key="ClearTextPassword"/>` +
			`<apikeys><add key="https://nuget.invalid" value="«made-up»"/></apikeys><add key="feed" value="%FEED%"/>`},
		{"composer", "auth.json", `{"github-oauth": {"git.invalid": "«made-up»"}}`},
		{"a translation", "locales/auth.json", `{"password": "Password"}`},
		{"remotes", ".git/config", "url = https://«x-access-token:made-up»@git.invalid/a\nurl = https://«made-up-token-of-some-length»@git.invalid\n" +
			"url = https://ada@git.invalid/a\nurl = ssh://git@git.invalid:22/a\n[url \"https://«ada:a@b»@git.invalid/\"]\n"},
		{"git's settings", ".git/modules/a/config", "extraheader = «AUTHORIZATION: basic bWFkZQ==»\nsigningkey = ABCD\naskpass = ask\n" +
			"helper = \"!f() { echo password=«made-up; }; f»\"\n[branch \"token\"]\nmerge = refs/heads/token\n"},
		{"a reflog", ".git/logs/refs/heads/a", "0 1 Ada <ada@example.com> 1 +0000\tpull https://«ada:made-up»@git.invalid: password: fix\n"},
		{"other names", "prod.tfvars", "secret_key_base = \"«made-up»\"\ndb_pw = \"«up»\"\npassword_length = 16\nsecret_name = \"a\"\n"},
		{"known by their form", "gradle.properties", "github=«ghp_" + strings.Repeat("madeUp", 6) + "»\nlab=«glpat-made-up-made-up-made-up»\n" +
			"npm_config_cache=a\nalerts=https://hooks.slack.com/services/«T0/B0/madeup»\n" +
			"signing=«-----BEGIN PGP PRIVATE KEY BLOCK-----\\nmade-up\\n-----END PGP PRIVATE KEY BLOCK-----»\n"},
		{"tokens in paths", ".condarc", "- https://conda.invalid/t/«ab-0a1b2c3d-made-up-4e5f»/a\n- https://dl.cloudsmith.io/«madeupmadeupmade»/a/\n" +
			"- https://feed.invalid/«Xk3fP9qLm2Zt8RvB»/a\n"},
		{"names in paths", ".npmrc", "a=https://feed.invalid/MyProject2024Backend/0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f/\n" +
			"b=https://git.invalid/a/0a1b2c3d4e5f0a1b2c3d4e5f0a1b2c3d4e5f0a1b/auth/v1/\n"},
		{"another file", "src/config", "password=made-up https://ada:made-up@git.invalid"},
	} {
		t.Run(row.name, func(t *testing.T) {
			var whole, masked, stripped string
			for i, part := range strings.Split(row.content, "»") {
				text, credential, found := strings.Cut(part, "«")
				whole += text + credential
				masked += text
				stripped += strings.TrimPrefix(text, "@")
				if found {
					masked += mask(i)
				}
			}
			format := FormatOf("/work/" + row.path)
			if got := format.Mask([]byte(whole)); string(got) != masked {
				t.Errorf("Mask gave\n%q, want\n%q", got, masked)
			}
			if got := format.Strip([]byte(whole)); string(got) != stripped {
				t.Errorf("Strip gave\n%q, want\n%q", got, stripped)
			}
			if got, err := format.Unmask([]byte(whole), []byte(masked)); string(got) != whole {
				t.Errorf("Unmask gave %q, %v", got, err)
			}
		})
	}
}

func TestMaskKeepsUTF16(t *testing.T) {
	_, encode := decode([]byte{0xff, 0xfe})
	if got := XML.Mask(encode("<password>made-up</password>")); string(got) != string(encode("<password>[redacted]</password>")) {
		t.Errorf("got %q", got)
	}
}

func TestUnmask(t *testing.T) {
	const old = "<a>\n<password>\none\n</password>\n</a>\n<b>\n<password>two</password>\n</b>"
	for _, row := range []struct{ name, changed, want string }{
		{"moved", "<password>[redacted-2]</password>\n<password>\n  [redacted]\n</password>", "<password>two</password>\n<password>\n  one\n</password>"},
		{"dropped", "<password>[redacted-2]</password>", ""},
		{"doubled", "<password>\n[redacted]\n</password>\n<password>[redacted-2]</password>\n<password>[redacted-2]</password>", ""},
		{"given to another setting", "<password>\n[redacted]\n</password>\n<token>[redacted-2]</token>", ""},
		{"put where it would be shown", "<id>\n[redacted]\n</id>\n<password>[redacted-2]</password>", ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			if got, err := XML.Unmask([]byte(old), []byte(row.changed)); string(got) != row.want || (err == nil) != (row.want != "") {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func FuzzMask(f *testing.F) {
	for _, seed := range []string{"token=\"a\nkey = <<E\n", "<add value= key=''>", "a://b:c@@d?token=e", "token:\n a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for format := URLs; format <= Composer; format++ {
			stripped := format.Strip([]byte(content))
			if changed := string(stripped) != content; changed != format.HasCredentials([]byte(content)) {
				t.Errorf("format %d gave %q", format, stripped)
			}
		}
	})
}
