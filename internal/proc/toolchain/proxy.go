package toolchain

import (
	"fmt"
	"net/netip"
	"strings"
)

// ProxyVariables returns the variables that send the user's tools through the HTTP proxy at address, in place of any proxy
// that the user has set for them. The loopback is left out, since that is where a worker's own servers are.
func (u User) ProxyVariables(address netip.AddrPort) []string {
	const direct = "localhost,127.0.0.1,::1"
	url := "http://" + address.String()
	variables := []string{"NODE_USE_ENV_PROXY=1", "CARGO_HTTP_PROXY=" + url, "YARN_HTTP_PROXY=" + url, "YARN_HTTPS_PROXY=" + url}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY"} {
		variables = append(variables, name+"="+url, strings.ToLower(name)+"="+url)
	}
	for _, name := range []string{"NO_PROXY", "NPM_CONFIG_NOPROXY"} {
		variables = append(variables, name+"="+direct, strings.ToLower(name)+"="+direct)
	}
	// Java reads none of those. JAVA_TOOL_OPTIONS would reach every Java program, but makes each print a line about it.
	java := fmt.Sprintf(" -Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]d -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]d", address.Addr(), address.Port()) +
		" -Dhttp.nonProxyHosts=localhost"
	return append(variables,
		"MAVEN_OPTS="+u.Getenv("MAVEN_OPTS")+java+" -Daether.connector.http.useSystemProperties=true",
		"GRADLE_OPTS="+u.Getenv("GRADLE_OPTS")+java)
}
