// Package dsn knows PostgreSQL's connection strings, so that the settings and the store agree on what one is.
package dsn

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Is tells a connection string, as a URL or as keyword=value pairs, from a directory.
func Is(s string) bool {
	if strings.HasPrefix(s, "postgres://") || strings.HasPrefix(s, "postgresql://") {
		return true
	}
	keyword, _, paired := strings.Cut(s, "=")
	return paired && slices.Contains([]string{
		"host", "hostaddr", "port", "dbname", "database", "user", "password", "passfile",
		"service", "sslmode", "connect_timeout", "application_name",
	}, strings.TrimSpace(keyword))
}

// Password returns the password that the driver would send. It is "" if there is none, or the driver would refuse s.
func Password(s string) string {
	if !Is(s) {
		return ""
	}
	config, err := pgconn.ParseConfig(s)
	if err != nil {
		return ""
	}
	return config.Password
}
