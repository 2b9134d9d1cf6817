package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func open(t *testing.T, tree Tree, agent string) *Entry {
	t.Helper()
	entry, err := tree.Open(agent, []byte("baseline"))
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func TestOnlyAReleasedEntryIsAbandoned(t *testing.T) {
	l := In(t.TempDir())
	tree := l.Tree("/work")
	live := open(t, tree, "live")
	defer live.Release()
	open(t, tree, "dead").Release()
	open(t, l.Tree("/other"), "elsewhere").Release()

	abandoned := tree.Abandoned()
	if len(abandoned) != 1 || len(tree.Abandoned()) != 0 {
		t.Fatalf("got %d entries, or one was taken over twice", len(abandoned))
	}
	want := Outcome{Key: "dead:1:0", Changed: []string{"a"}}
	if err := abandoned[0].Close(want); err != nil {
		t.Fatal(err)
	}
	l.Await(t.Context(), "dead")
	if got := l.Outcomes("dead"); !reflect.DeepEqual(got, []Outcome{want}) {
		t.Errorf("got %+v", got)
	}
	if l.Forget("dead"); l.Outcomes("dead") != nil {
		t.Error("the outcome is still there")
	}
}

func TestNotesKeepOddNamesAndStayInTheirTree(t *testing.T) {
	l := In(t.TempDir())
	entry := open(t, l.Tree("/work"), "a")
	defer entry.Release()
	other := open(t, l.Tree("/other"), "b")
	defer other.Release()
	gone := filepath.Join(os.TempDir(), "a \"b\"\n\xff")
	if err := l.Tree("/work").Vouch(t.Context(), func() []string { return []string{gone} }); err != nil {
		t.Fatal(err)
	}
	if got := entry.Notes(); !reflect.DeepEqual(got, []Note{{Path: gone}}) || other.Notes() != nil {
		t.Errorf("got %+v, and in the other tree %+v", got, other.Notes())
	}
}

func TestNoSweepRunsDuringAVouchedWrite(t *testing.T) {
	tree := In(t.TempDir()).Tree("/work")
	err := tree.Vouch(t.Context(), func() []string {
		ctx, cancel := context.WithTimeout(t.Context(), 5*retryDelay)
		defer cancel()
		if err := tree.Locked(ctx, func() error { return nil }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
