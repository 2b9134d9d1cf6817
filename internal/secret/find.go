package secret

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// span is where a credential lies in a text.
type span struct{ start, end int }

// minTokenLength tells a token in a URL's place for the user from a user's name.
const minTokenLength = 16

var (
	// The first form is a password with a slash in it, which must not be taken for a port and a path.
	userInfo  = text.Regexp(`:\\?/\\?/([^/\s"<>:\[]+:\d*[^\d/\s"<>@$][^\s"<>@]*/[^\s"<>@]*|[^/\s"<>]+)@`)
	parameter = text.Regexp(`[?&;]([\w.-]+)=([^\s"'<>&;]+)`)
	urlPath   = text.Regexp(`//[\w.:-]+(/[^\s"'<>?]+)`)
	longWord  = text.Regexp(`[A-Za-z\d]{16,}`)
	// The places in a URL's path where registries and webhooks take a token.
	tokenInPath = text.Regexp(`(?://[\w.:-]+(?:/[\w.-]+)*?/(?:t|auth|token|priv)|//dl\.cloudsmith\.io|\.fury\.io)/([\w-]{16,})/|` +
		`//(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)`)

	// knownToken matches the credentials that their own form gives away, whatever the setting is called.
	knownToken = text.Regexp(`\b(?:(?:gh[pousr]|npm|hf|[sr]k_live)_[A-Za-z\d]{24,}|(?:github_pat_|glpat-|pypi-AgE|xox[abprs]-|` +
		`sk-(?:ant|proj)-|hvs\.|AIza)[\w-]{20,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)|` +
		`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)-----END [A-Z ]+-----`)

	// A setting's name, up to where its value starts.
	assignment = text.Regexp(`([\w.-]+)["']?[ \t]*[=:][ \t]*`)
	spaced     = text.Regexp(`(?m)^[ \t]*["']?(?:[^\s=]*:)?([\w.-]+)["']?[ \t]+`)
	// A value in quotes, or else the rest of the line with its continuation lines.
	value     = text.Regexp(`^(?:"""((?s:.*?))"""|"((?:[^"\\\n]|\\(?s:.))*)"|'([^'\n]*)'|((?:\\\r?\n|[^\r\n])*))`)
	yamlBlock = text.Regexp(`(?m)\A(?:[>|][-+]?)?[ \t]*\r?\n[ \t]+(\S*[^\s:])\r?$`)
	hereDoc   = text.Regexp(`^<<-?(\w+)\r?\n`)

	xmlElement   = text.Regexp(`<([\w.-]+)(?:\s[^<>]*)?>\s*(<!\[CDATA\[(?s:.*?)\]\]>|[^<]*[^<\s])`)
	xmlHeader    = text.Regexp(`<name>\s*([^<\s]+)\s*</name>\s*<value>([^<]+)`)
	xmlAdd       = text.Regexp(`(?i)<add\s(?:"[^"]*"|'[^']*'|[^<>"'])*>`)
	xmlAttribute = text.Regexp(`(\w+)\s*=\s*("[^"]*"|'[^']*')`)

	composerSection = text.Regexp(`"(?:http-basic|bearer|custom-headers|(?:github|gitlab|bitbucket)-oauth|(?:gitlab|forgejo)-token)"\s*:\s*\{`)
	jsonString      = text.Regexp(`"((?:[^"\\]|\\.)*)"(\s*:)?`)

	// placeholder matches what stands for a credential, or is none: a variable, a switch, or a mask.
	placeholder = text.Regexp(`^(?:(?i:bearer|basic|token) )?(?:\$\{[\w.]+(?::?-|\?)?\}|\$[A-Z_][A-Z\d_]*|%\w+%|\{\{[^{}]*\}\}|:)*$|` +
		`^(?:true|false|null|\[redacted(?:-\d+)?\])$`)
)

// find returns the credentials in text, in order and without overlaps.
func (f Format) find(text string) []span {
	if f == None {
		return nil
	}
	found := inURLs(text)
	if f != GitConfig { // git takes no token in a path, and a repository may have any name
		found = append(found, inURLPaths(text)...)
	}
	if f != URLs {
		found = append(found, matchesOf(knownToken(), text)...)
	}
	switch f {
	case None, URLs:
	case GitConfig, Terraform:
		found = append(found, f.inSettings(text, assignment())...)
	case Properties, YAML:
		found = slices.Concat(found, f.inSettings(text, assignment()), f.inSettings(text, spaced()))
	case XML:
		found = append(found, f.inXML(text)...)
	case Composer:
		found = append(found, inComposer(text)...)
	}
	found = slices.DeleteFunc(found, func(s span) bool { return placeholder().MatchString(text[s.start:s.end]) })
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	var merged []span
	for _, s := range found {
		if last := len(merged) - 1; last >= 0 && s.start <= merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// namesCredential reports whether a setting's name says that its value is a credential.
func (f Format) namesCredential(name string) bool {
	name = strings.ToLower(strings.TrimRight(name, "0123456789"))
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	}
	switch {
	case endsIn("askpass", "bypass", "publickey", "public_key", "projectkey", "always-auth", "alwaysauth"):
		return false
	case endsIn("token", "password", "passwd", "passphrase", "pass", "pwd", "secret", "apikey", "extraheader", "authorization"):
		return true
	case f == GitConfig: // its keys, such as user.signingKey, are names of keys
		return false
	case strings.HasPrefix(name, "bundle_"): // Bundler names a credential after its host, as in BUNDLE_GEMS__EXAMPLE__COM
		setting, _, hasHost := strings.Cut(name, "__")
		return hasHost && !slices.Contains([]string{"bundle_build", "bundle_local", "bundle_mirror", "bundle_gem"}, setting)
	case name == "key":
		return f != XML && f != Terraform
	case f == Terraform && endsIn("bucket_key", "object_key", "s3_key", "state_key", "tag_key", "hash_key", "range_key",
		"partition_key", "sort_key", "kms_key"):
		return false
	}
	return name == "pat" || endsIn("key", "_auth", "authident", "_pat", ".pat", "credential", "credentials", "sonar.login",
		"_pw", ".pw", "key_base", "secret_id", "secret_value", "_salt", "bearer")
}

// inURLs finds the user and password of each URL that has a password or a token there, and the tokens in its query.
func inURLs(text string) (found []span) {
	if !strings.ContainsAny(text, "?&") && !strings.Contains(text, "//") && !strings.Contains(text, `\/`) {
		return nil
	}
	for _, match := range userInfo().FindAllStringSubmatchIndex(text, -1) {
		user, password, _ := strings.Cut(text[match[2]:match[3]], ":")
		isToken := password == "" && len(user) >= minTokenLength && !placeholder().MatchString(user)
		if isToken || !placeholder().MatchString(password) {
			found = append(found, span{match[2], match[3]})
		}
	}
	for _, match := range parameter().FindAllStringSubmatchIndex(text, -1) {
		if Properties.namesCredential(text[match[2]:match[3]]) {
			found = append(found, span{match[4], match[5]})
		}
	}
	return found
}

// inURLPaths finds the tokens in the paths of URLs, by their place or because they look random.
func inURLPaths(text string) (found []span) {
	if !strings.Contains(text, "//") {
		return nil
	}
	for _, path := range matchesOf(urlPath(), text) {
		for _, word := range matchesOf(longWord(), text[path.start:path.end]) {
			if s := (span{path.start + word.start, path.start + word.end}); looksRandom(text[s.start:s.end]) {
				found = append(found, s)
			}
		}
	}
	return append(found, matchesOf(tokenInPath(), text)...)
}

// looksRandom reports whether a word changes between capitals, small letters and digits more often than a name does.
func looksRandom(word string) bool {
	classes := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsUpper(r):
			return 'A'
		case unicode.IsLower(r):
			return 'a'
		}
		return '0'
	}, word)
	runs := slices.Compact([]byte(classes))
	return len(runs) > len(word)/2 && strings.Contains(classes, "A") && strings.Contains(classes, "a") && strings.Contains(classes, "0")
}

// matchesOf returns each match of an expression, or of it the last group that has matched.
func matchesOf(expression *regexp.Regexp, text string) (found []span) {
	for _, match := range expression.FindAllStringSubmatchIndex(text, -1) {
		match = slices.DeleteFunc(match, func(offset int) bool { return offset < 0 })
		found = append(found, span{match[len(match)-2], match[len(match)-1]})
	}
	return found
}

// inSettings finds the value after each match of names that names a credential. Comments are searched too, since a line that
// was commented out keeps its credential.
func (f Format) inSettings(text string, names *regexp.Regexp) (found []span) {
	for _, match := range names.FindAllStringSubmatchIndex(text, -1) {
		start := match[1]
		isURL := text[match[3]] == ':' && strings.HasSuffix(text[:match[2]], "//") // as in https://x-access-token:…@host
		if isURL || !f.namesCredential(text[match[2]:match[3]]) || strings.IndexAny(text[start:], "=:") == 0 {
			continue
		}
		s := f.valueAt(text[start:])
		found = append(found, span{start + s.start, start + s.end})
	}
	return found
}

// valueAt returns the value at the start of text, without its quotes.
func (f Format) valueAt(text string) span {
	if match := yamlBlock().FindStringSubmatchIndex(text); f == YAML && match != nil {
		return span{match[2], match[3]}
	}
	if match := hereDoc().FindStringSubmatch(text); match != nil {
		body, _, _ := strings.Cut(text[len(match[0]):], match[1]+"\n")
		return span{len(match[0]), len(match[0]) + len(strings.TrimRight(body, " \t\r\n"))}
	}
	match := value().FindStringSubmatchIndex(text)
	for group := 2; group < 8; group += 2 {
		if match[group] >= 0 {
			return span{match[group], match[group+1]}
		}
	}
	plain := strings.TrimRight(text[:match[1]], " \t")
	if quotes := strings.Count(plain, `"`) - strings.Count(plain, `\"`); quotes%2 == 1 {
		plain = strings.TrimSuffix(plain, `"`) // it closes a longer value around this one, such as a credential helper's script
	}
	return span{0, len(plain)}
}

// inXML finds Maven's elements and HTTP headers, and NuGet's <add key="…" value="…"/>.
func (f Format) inXML(text string) (found []span) {
	for _, names := range []*regexp.Regexp{xmlElement(), xmlHeader()} {
		for _, match := range names.FindAllStringSubmatchIndex(text, -1) {
			if f.namesCredential(text[match[2]:match[3]]) {
				found = append(found, span{match[4], match[5]})
			}
		}
	}
	for _, tag := range xmlAdd().FindAllStringIndex(text, -1) {
		attributes := map[string]span{}
		for _, match := range xmlAttribute().FindAllStringSubmatchIndex(text[tag[0]:tag[1]], -1) {
			name := strings.ToLower(text[tag[0]+match[2] : tag[0]+match[3]])
			attributes[name] = span{tag[0] + match[4] + 1, tag[0] + match[5] - 1}
		}
		before := strings.ToLower(text[:tag[0]])
		inAPIKeys := strings.LastIndex(before, "<apikeys>") > strings.LastIndex(before, "</apikeys>")
		if key := attributes["key"]; inAPIKeys || f.namesCredential(text[key.start:key.end]) {
			found = append(found, attributes["value"])
		}
	}
	return found
}

// inComposer finds every value of Composer's auth.json. Other files of that name, such as translations, have none of its sections.
func inComposer(text string) (found []span) {
	if !composerSection().MatchString(text) {
		return nil
	}
	for _, match := range jsonString().FindAllStringSubmatchIndex(text, -1) {
		if isName := match[4] >= 0; !isName {
			found = append(found, span{match[2], match[3]})
		}
	}
	return found
}
