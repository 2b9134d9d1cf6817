package db

import (
	"embed"
	"fmt"
	"strings"
)

// Version is the version of the schema that this program writes. schema/N.sql makes version N from the one before.
const Version = 2

//go:embed schema/*.sql
var migrations embed.FS

// NewerError reports a store that a later version of the program has written.
type NewerError struct {
	Store   string
	Version int
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("the store %s has format %d, which is newer than this program's %d, and was left untouched: "+
		"upgrade mcp-subagents and start it again", e.Store, e.Version, Version)
}

// checkVersion is the first statement of every transaction, as another process may upgrade the store at any time.
func checkVersion(conn connection, store string) (int, error) {
	version, err := scalar[int](newTx(conn), `SELECT version FROM schema_version`)
	if err == nil && version > Version {
		err = &NewerError{Store: store, Version: version}
	}
	return version, err
}

// migrate brings the schema up to Version. types gives the database's own, such as for SERIAL KEY, which it counts up.
func migrate(from int, types *strings.Replacer, exec func(script string) error) error {
	for version := from + 1; version <= Version; version++ {
		script, err := migrations.ReadFile(fmt.Sprintf("schema/%d.sql", version))
		if err != nil {
			return err
		}
		stamp := fmt.Sprintf("UPDATE schema_version SET version = %d;", version)
		if err := exec(types.Replace(string(script)) + stamp); err != nil {
			return fmt.Errorf("upgrading the store to format %d: %w", version, err)
		}
	}
	return nil
}
