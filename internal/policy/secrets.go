package policy

import (
	"path"
	"slices"
	"strings"
)

const (
	secretFolders = ".ssh .gnupg .aws .azure .kube"
	secretFiles   = ".envrc .netrc _netrc .pgpass .pypirc .git-credentials id_rsa id_dsa id_ecdsa id_ed25519"
	// sampleFolders hold keys that are published with the code, and that builds and tests need.
	sampleFolders = "testdata fixtures node_modules site-packages"
)

// holdsSecret reports whether a file is, by its name, an .env file or a key.
func (g *Guard) holdsSecret(p pathNames) bool {
	return slices.ContainsFunc(p.normalized, func(name string) bool {
		name = g.trimWorkspace(name)
		file := path.Base(name)
		return isEnvFile(file) || listed(secretFiles, file) || hasSegment(name, secretFolders) ||
			(isKeyFile(file) && !hasSegment(name, sampleFolders))
	})
}

func isEnvFile(name string) bool {
	marksSample := func(part string) bool { return listed("example sample template dist", part) }
	isEnv := strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env")
	return isEnv && !slices.ContainsFunc(strings.Split(name, "."), marksSample)
}

func isKeyFile(name string) bool {
	if stem, ok := strings.CutSuffix(name, ".pem"); ok {
		return !listed("ca cacert cert chain fullchain ca-bundle ca-certificates public", stem)
	}
	return listed(".key .p12 .pfx .p8 .jks .keystore .ppk", path.Ext(name))
}
