package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestInherit(t *testing.T) {
	creator := Context{Mode: AcceptEdits, Allow: rules(t, "A ; B"), Ask: rules(t, "C"), Deny: rules(t, "D"), Only: rules(t, "E(x)"), Directories: []string{"/w"}}
	own := Context{Mode: Explore, Allow: rules(t, "B"), Directories: []string{"/docs"}}
	for how, want := range map[Inheritance]Context{
		{}:                        {Mode: AcceptEdits, Allow: own.Allow, Directories: own.Directories},
		{OverrideMode: true}:      own,
		{ExtendRules: true}:       {Mode: AcceptEdits, Allow: rules(t, "B ; A"), Ask: creator.Ask, Deny: creator.Deny, Directories: own.Directories},
		{ExtendDirectories: true}: {Mode: AcceptEdits, Allow: own.Allow, Directories: []string{"/w", "/docs"}},
	} {
		t.Run(fmt.Sprintf("%+v", how), func(t *testing.T) {
			if got := Inherit(creator, own, how); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestDirectoriesAreWithinEveryContext(t *testing.T) {
	g := newGuard(Context{Mode: DontAsk, Directories: []string{"/x", "/a", "/b/c"}}, Context{Directories: []string{"/a/in", "/b"}})
	if got := g.Directories(); !slices.Equal(got, []string{"/b/c", "/a/in"}) || g.Dir() != "/b/c" {
		t.Errorf("works in %s and %v", g.Dir(), got)
	}
	expect(t, g, Allow, "Read /a/in/f")
	expect(t, g, Refuse, "Read /x/f", "Read /b/f", "Write /a/in/f")

	root, g := onDisk(t, Context{}, map[string]string{"work/docs": "-> /"})
	g.Chain[0].Directories = append(g.Chain[0].Directories, root+"/work/docs")
	if got := g.Directories(); !slices.Equal(got, []string{root + "/work"}) {
		t.Errorf("a link in the place of a directory widened them to %v", got)
	}
}

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

func TestNoChildIsAllowedWhatItsParentIsRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 1))
	pool := rules(t, "Read ; Read(src/**) ; Read(.env) ; Edit ; Edit(src/**) ; Write ; Bash ; Bash(make:*) ; Bash(cat *) ; Unsandboxed ; WebFetch ; mcp__docs ; AgentCreate(coder) ; *")
	calls := []string{
		"Read ~/work/src/a", "Read ~/work/.env", "Grep ~/lib", "Write ~/work/src/a", "Edit ~/lib/a", "Write ~/work/.git/x", "Bash make", "Bash cat ~/work/src/a",
		"Bash make > ~/lib/a", "Unsandboxed make", "WebFetch https://a.test", "docs__a {}", "Deploy {}", "AgentCreate coder",
	}
	some := func() []Rule { return []Rule{pick(r, pool...), pick(r, pool...)}[:r.IntN(3)*r.IntN(2)] }
	coin := func() bool { return r.IntN(2) == 0 }
	context := func() Context {
		c := Context{Mode: pick(r, allModes()...), Allow: some(), Ask: some(), Deny: some(), Only: some()}
		c.Directories = []string{"/home/ada/work", pick(r, "/home/ada/work/src", "/home/ada/lib")}
		for _, rule := range some() {
			c.Patterns = append(c.Patterns, Pattern{rule, Verdict(r.IntN(3))})
		}
		return c
	}
	seen := map[Verdict]int{}
	for range 1500 {
		above := []Context{context(), context()}[:1+r.IntN(2)]
		parent := newGuard(above...)
		child := newGuard(append([]Context{Inherit(above[0], context(), Inheritance{coin(), coin(), coin()})}, above...)...)
		if coin() {
			parent, child = inSandbox(parent), inSandbox(child)
		}
		approved := coin()
		for _, text := range calls {
			a := act(parent, text)
			if approved {
				child.Grants = []Grant{child.Grant(a)}
				child.AcceptEdits, child.WebOnly = true, true
			}
			theirs, ours := parent.Decide(a).Verdict, child.Decide(a).Verdict
			seen[theirs]++
			if ours < theirs && (!approved || theirs == Refuse) {
				t.Fatalf("%s: the parent gets %v and the child %v under %+v", text, theirs, ours, child.Chain)
			}
		}
	}
	if min(seen[Allow], seen[Ask], seen[Refuse]) < 1000 {
		t.Errorf("the cases are lopsided: %v", seen)
	}
}
