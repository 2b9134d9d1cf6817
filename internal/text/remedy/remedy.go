// Package remedy defines errors and notes that carry their remedy as data.
//
// The same problem reaches different readers. The leader has MCP tools, a person at a terminal has commands and flags,
// and one in the dashboard has buttons. Each of these is a [Surface] that words a [Remedy] in terms of what it has.
// The Error methods give the leader's wording, and [Explain] gives any other.
package remedy

import (
	"fmt"
	"strings"
)

// A Remedy is something that the reader can do about a problem. Those of paused agents are stored, so their values
// must not change.
type Remedy string

// The remedies for a refused call, and for a note.
const (
	ChooseAnotherName Remedy = "choose_another_name"
	WaitOrStopSome    Remedy = "wait_or_stop_some"
	Fork              Remedy = "fork"
	SearchTemplates   Remedy = "search_templates"
	SkipIsolation     Remedy = "skip_isolation"
	ResolveConflict   Remedy = "resolve_conflict"
	WaitOrForceMerge  Remedy = "wait_or_force_merge"
	ForceMerge        Remedy = "force_merge"
	UndoChange        Remedy = "undo_change"
	UndoOrAskToChange Remedy = "undo_or_ask_to_change"
	ForceDelete       Remedy = "force_delete"
	FixFailedCheck    Remedy = "fix_failed_check"
	AwaitChecks       Remedy = "await_checks"
	PersonApproves    Remedy = "person_approves" // its subject is the approval's id
	SetModel          Remedy = "set_model"
	SetWorkspace      Remedy = "set_workspace"
	TrustWorkspace    Remedy = "trust_workspace" // its subject is the workspace
)

// The remedies for a paused agent.
const (
	Resume           Remedy = "resume"
	RenewBudget      Remedy = "renew_budget"
	RaiseDailyLimit  Remedy = "raise_daily_limit"
	AddCredit        Remedy = "add_credit"
	AwaitReset       Remedy = "await_reset" // of a limit on usage
	ResumeAfterReset Remedy = "resume_after_reset"
	AwaitOutageEnd   Remedy = "await_outage_end" // of the provider or the store, which costs no work
	AwaitRetry       Remedy = "await_retry"
)

// A Problem is an error, or a note that stops nothing. The zero value is no problem, and reads as "".
type Problem struct {
	// Cause says what is wrong, and ends with the punctuation that leads to the remedy.
	Cause string
	// Remedy may be empty, if Cause is right for every reader as it stands.
	Remedy Remedy
	// Subject fills the %s in the wording of a remedy that has one.
	Subject string
}

// Errorf returns a Problem with a formatted cause.
func Errorf(r Remedy, format string, a ...any) error {
	return Problem{Cause: fmt.Sprintf(format, a...), Remedy: r}
}

func (p Problem) Error() string { return Explain(Leader{}, p) }

// An ArgumentError blames one argument of a call. Exactly one of Rule and Err is set.
type ArgumentError struct {
	// Name is the argument's name in the MCP tools.
	Name string
	// Rule continues a sentence that starts with the argument, as "must not be empty" does.
	Rule string
	// Err is what went wrong with the argument's value.
	Err error
}

// InvalidArgument returns an ArgumentError with a formatted rule.
func InvalidArgument(name, format string, a ...any) error {
	return &ArgumentError{Name: name, Rule: fmt.Sprintf(format, a...)}
}

// BlameArgument returns an ArgumentError that wraps err.
func BlameArgument(name string, err error) error {
	return &ArgumentError{Name: name, Err: err}
}

func (e *ArgumentError) Error() string { return Explain(Leader{}, e) }

func (e *ArgumentError) Unwrap() error { return e.Err }

// A Surface words problems for one kind of reader.
type Surface interface {
	// Argument returns what the reader knows an argument as, or "" if the reader does not name it, as with the agent
	// that a command or page is about.
	Argument(name string) string
	// Advice returns the wording of every remedy.
	Advice() map[Remedy]string
}

// Explain returns the text of err for the reader of a surface.
func Explain(s Surface, err error) string {
	var wrapped []error
	switch e := err.(type) { //nolint:errorlint // each error in the chain is visited in turn
	case Problem:
		return e.explain(s)
	case *ArgumentError:
		return e.explain(s)
	case interface{ Unwrap() error }:
		wrapped = []error{e.Unwrap()}
	case interface{ Unwrap() []error }:
		wrapped = e.Unwrap()
	}
	// A wrapper adds context around the text of the errors that it wraps. That context is kept.
	text := err.Error()
	for _, inner := range wrapped {
		if inner != nil {
			text = strings.Replace(text, inner.Error(), Explain(s, inner), 1)
		}
	}
	return text
}

func (p Problem) explain(s Surface) string {
	if p.Remedy == "" {
		return p.Cause
	}
	advice := strings.Replace(s.Advice()[p.Remedy], "%s", p.Subject, 1)
	if strings.HasSuffix(p.Cause, "\n") {
		return p.Cause + advice
	}
	return p.Cause + " " + advice
}

func (e *ArgumentError) explain(s Surface) string {
	label := s.Argument(e.Name)
	switch {
	case e.Err != nil && label == "":
		return Explain(s, e.Err)
	case e.Err != nil:
		return label + ": " + Explain(s, e.Err)
	case label == "":
		label = Leader{}.Argument(e.Name)
	}
	return label + " " + e.Rule
}
