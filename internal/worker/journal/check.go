package journal

// Check is the outcome of the command that the server ran on an answer.
type Check struct {
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`
	Output   string `json:"output,omitempty"`
	Refused  bool   `json:"refused,omitempty"`
	// Tampered lists the tests and scripts that the worker changed, if the check fails with them as they were.
	Tampered []string `json:"tampered,omitempty"`
	// MovedAside is as in Evidence, which gathers it.
	MovedAside []string `json:"moved_aside,omitempty"`
}
