package console

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// Progress shows a run on a terminal: a line for each thing done, and below them a status line that is drawn over.
// That takes only carriage returns, which every terminal knows.
type Progress struct {
	*Console
	drawn    int    // the columns of the status line
	drafting bool   // the cursor is at the end of a draft, where no status line can be drawn
	streamed string // the last reply, if it was shown as it was written
}

// Started writes the heading of a run.
func (p *Progress) Started(a *db.Agent) {
	fmt.Fprintln(p.Out, p.paint(bold, a.Name), p.paint(dim, a.Type+" · "+a.Model))
}

// Steps writes what an agent has done since the last time. An answer that came without a draft is left for standard output.
func (p *Progress) Steps(a *db.Agent, lines []team.Line) {
	lead := "  "
	if a.Parent != "" {
		lead += a.Name + " › "
	}
	write := func(as style, label, detail string) {
		p.Clear()
		label = p.fit(label, columns(lead))
		fmt.Fprintln(p.Out, p.paint(dim, lead)+p.paint(as, label), p.fit(detail, columns(lead+label)+1))
	}
	for i, line := range lines {
		switch {
		case line.Kind == team.DraftLine:
			p.draft(line)
		case line.Kind == team.DroppedLine:
			write(red, "✗", line.Text)
		case line.Kind == team.ReplyLine && line.Seen > 0:
			p.draft(line)
			p.Clear()
			p.streamed = line.Text
		case line.Kind == team.CallLine:
			write(cyan, line.Subject, mainArgument(line.Text))
		case line.Kind == team.ReplyLine && i+1 < len(lines) && lines[i+1].Kind == team.CallLine:
			write(dim, "›", line.Text)
		case line.Kind == team.ResultLine && line.Failed:
			write(red, "✗ "+line.Subject, line.Text)
		case line.Kind == team.CheckLine && line.Failed:
			write(red, "✗ check", firstLine(line.Text))
		case line.Kind == team.CheckLine:
			write(green, "✓ check", firstLine(line.Text))
		case line.Kind == team.SummaryLine:
			write(dim, "›", "Its older steps were summarised.")
		}
	}
}

// draft writes what a line adds to the reply that is being written.
func (p *Progress) draft(line team.Line) {
	if line.Seen == len(line.Text) {
		return
	}
	if !p.drafting {
		p.Clear()
		fmt.Fprint(p.Out, blockIndent)
	}
	p.drafting = true
	fmt.Fprint(p.Out, p.unseen(line))
}

// HasShown reports whether a result is the reply that was last written out in full.
func (p *Progress) HasShown(result string) bool { return p.streamed == strings.TrimSpace(result) }

func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

// Status draws the status line of a worker, which comes first, and its descendants.
func (p *Progress) Status(family []*db.Agent, elapsed time.Duration) {
	if p.drafting {
		return
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	frame := frames[int(elapsed/(100*time.Millisecond))%len(frames)]
	a := family[0]
	parts := []string{elapsed.Truncate(time.Second).String(), usageSummary(family...), cmp.Or(a.Activity, string(a.Status))}
	if a.Batch.Total > 0 {
		parts = []string{bar(a.Batch), parts[0], parts[1]}
	}
	line := fmt.Sprintf("%c %s", frame, strings.Join(parts, " · "))
	line = clip(p.fit(line, 0), p.Columns()-1) // a line that wraps cannot be drawn over
	fmt.Fprint(p.Out, "\r", p.paint(dim, line), strings.Repeat(" ", max(min(p.drawn, p.Columns()-1)-columns(line), 0)))
	p.drawn = columns(line)
}

// bar draws how many of a batch's items are finished. It is full only when all are.
func bar(b db.Batch) string {
	const width = 20
	filled := width * (b.Done + b.Failed) / b.Total
	line := fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", filled), strings.Repeat("░", width-filled), b.Done+b.Failed, b.Total)
	if b.Failed > 0 {
		line += fmt.Sprintf(", %d failed", b.Failed)
	}
	return line
}

// Clear removes the status line, or ends the row of a draft.
func (p *Progress) Clear() {
	if p.drafting {
		fmt.Fprintln(p.Out)
		p.drafting = false
	}
	if p.drawn > 0 {
		fmt.Fprint(p.Out, "\r", strings.Repeat(" ", p.Columns()-1), "\r")
		p.drawn = 0
	}
}

// Request writes an approval that the person is about to be asked for.
func (p *Progress) Request(a team.Approval) {
	p.Clear()
	fmt.Fprint(p.Out, p.request(a))
}

// Message writes what a worker says to its leader.
func (p *Progress) Message(m team.Message) {
	p.Clear()
	verb := " says:"
	if m.Asker != "" {
		verb = " asks:"
	}
	fmt.Fprint(p.Out, p.paint(yellow, m.From+verb), "\n", p.block(normal, m.Content))
}
