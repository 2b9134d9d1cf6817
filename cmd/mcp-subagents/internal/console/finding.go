package console

import "fmt"

// Health is how one of doctor's checks came out.
type Health string

// The ways in which a check comes out. Only Failed is a failure.
const (
	OK      Health = "ok"
	Warning Health = "warn"
	Failed  Health = "FAIL"
	Skipped Health = "skip"
)

// Finding is the outcome of one check.
type Finding struct {
	Subject string
	Health  Health
	Detail  string
	Remedy  string // unless Detail gives it
}

// Finding writes the outcome of a check.
func (c *Console) Finding(f Finding) {
	const indent = "                 "
	as := map[Health]style{OK: green, Warning: yellow, Failed: red, Skipped: dim}[f.Health]
	fmt.Fprintf(c.Out, "%s  %s %s\n", c.paint(as, fmt.Sprintf("%-4s", f.Health)), c.paint(bold, fmt.Sprintf("%-10s", f.Subject)),
		c.paint(normal, hangingIndent(f.Detail, indent)))
	if f.Remedy != "" {
		fmt.Fprintln(c.Out, indent+c.paint(as, "→"), c.paint(normal, f.Remedy))
	}
}
