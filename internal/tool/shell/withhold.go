package shell

// withheld caches what it takes to keep credentials and uncommitted secrets from commands, so that a command whose
// repositories have not changed costs no other process.
type withheld struct {
	stripped    memo[string] // the stand-ins for settings files
	uncommitted memo[uncommitted]
	indexes     memo[string]            // the stand-ins for indexes
	objects     memo[map[string]string] // the stand-ins for git's objects
}
