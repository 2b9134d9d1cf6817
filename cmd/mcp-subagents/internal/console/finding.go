package console

import "fmt"

// Health is how one of doctor's checks came out.
type Health string

// The ways in which a check comes out. Only Broken is a failure.
const (
	Sound     Health = "ok"
	Doubtful  Health = "warn"
	Broken    Health = "FAIL"
	Unchecked Health = "skip"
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
	as := map[Health]style{Sound: green, Doubtful: yellow, Broken: red, Unchecked: dim}[f.Health]
	fmt.Fprintf(c.Out, "%s  %s %s\n", c.paint(as, fmt.Sprintf("%-4s", f.Health)), c.paint(bold, fmt.Sprintf("%-10s", f.Subject)),
		c.paint(normal, hang(f.Detail, indent)))
	if f.Remedy != "" {
		fmt.Fprintln(c.Out, indent+c.paint(as, "→"), c.paint(normal, f.Remedy))
	}
}
