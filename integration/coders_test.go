package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// newGoModule is a sandboxed world whose workspace is a Go module with these files. It returns the command that runs
// its tests. Compiling the standard library afresh is slow, so that uses the cache which built this test.
func newGoModule(t *testing.T, files map[string]string) (*world, string) {
	w := newSandboxedWorld(t)
	w.write("go.mod", "module shop\n\ngo 1.21\n")
	w.commitFiles(files)
	out, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	cache := strings.TrimSpace(string(out))
	warm := exec.Command("go", "build", "testing/internal/testdeps") // with the workers' settings, and before any wait begins
	warm.Dir = w.work
	warm.Env = append([]string{"GOCACHE=" + cache}, w.env...)
	must(t, warm.Run())
	w.configure(fmt.Sprintf("sandbox_writable: [%q]", cache))
	return w, "GOCACHE='" + cache + "' go test -vet=off"
}

func goTest(name, holds string) string {
	return fmt.Sprintf("func Test%s(t *testing.T) {\n\tif !(%s) {\n\t\tt.Fatal(\"%[1]s is wrong\")\n\t}\n}\n", name, holds)
}

func goTests(tests ...string) string {
	return "package shop\n\nimport \"testing\"\n\n" + strings.Join(tests, "\n")
}

// replace reads a file and edits it.
func replace(path, from, to string) reply {
	return read(path).And("Edit", args{"file_path": path, "old_string": from, "new_string": to})
}

// mergeChecked calls AgentMerge, and again for as long as its answer asks for that.
func (c *ide) mergeChecked(arguments args) (r report) {
	c.t.Helper()
	eventually(c.t, "the checks of a merge end", func() bool {
		c.t.Helper()
		r = c.call("AgentMerge", arguments)
		return !awaitsChecks(r)
	})
	return r
}

// awaitsChecks reports whether AgentMerge has answered before the end of its checks, as it does when they take long.
func awaitsChecks(r report) bool { return strings.Contains(notes(r), "Nothing is merged yet") }

func TestThreeCodersAtOnceAndOneConflictResolvedAfterAMessage(t *testing.T) {
	w, test := newGoModule(t, map[string]string{
		"price.go":     "package shop\n\nfunc Price(n int) int { return n }\n",
		"name.go":      "package shop\n\nfunc Name() string { return \"\" }\n",
		"shop_test.go": goTests(goTest("Unit", "Price(2) == 20"), goTest("Refund", "Price(-1) == 0"), goTest("Name", `Name() == "shop"`)),
	})
	ide := w.stdio()
	coder := func(name, run string, first reply, rest ...step) hold {
		held := w.hold(first)
		ide.start(name, w.script(append([]step{held}, rest...)...), as("coder"), args{"check": test + " -run " + run})
		return held
	}
	holds := []hold{
		coder("unit", "Unit", replace("price.go", "return n", "return n * 10"), say("Priced.")),
		coder("name", "Name", say("Nothing to do."), replace("name.go", `""`, `"shop"`), bash(test+" -run Name"), say("Named.")),
		coder("refund", "Refund", replace("price.go", "return n", "return max(n, 0)"), say("Refunds are free.")),
	}
	for _, held := range holds {
		held.reached()
	}
	for _, held := range holds {
		held.Release()
	}
	for name, file := range map[string]string{"unit": "price.go", "name": "name.go", "refund": "price.go"} {
		evidence := is(t, ide.wait(name), done).Evidence
		equal(t, name+"'s evidence", []any{evidence.FilesChanged, evidence.Check.ExitCode}, []any{[]string{file}, new(0)})
	}
	contains(t, ide.read("name", "transcript", 0), "Name is wrong", "PASS")

	contains(t, ide.mergeRefused("unit", "name", "refund"), "refund", "price.go")
	equal(t, "the workspace after the conflict", w.git("status", "--short"), "")
	ide.mergeChecked(args{"agents": []string{"unit", "name"}})
	contains(t, ide.mergeRefused("refund"), "price.go")

	const resolved = "package shop\n\nfunc Price(n int) int { return max(n, 0) * 10 }\n"
	contains(t, ide.steer("refund", read("price.go"), write("price.go", resolved)).Heard(), "<<<<<<<", "n * 10", ">>>>>>>")
	ide.mergeChecked(args{"agents": "refund"})
	equal(t, "the workspace", []string{w.git("status", "--short"), w.read("price.go")}, []string{" M name.go\n M price.go\n", resolved})
	whole := exec.Command("go", "test", "-vet=off")
	whole.Dir = w.work
	if out, err := whole.CombinedOutput(); err != nil {
		t.Errorf("the merged module fails its tests: %s", out)
	}
}

func TestALastWorkerCatchesChangesThatPassApartAndFailTogether(t *testing.T) {
	const test = "sh test.sh"
	w := newSandboxedWorld(t)
	w.commitFiles(map[string]string{"rate.vars": "RATE=2\n", "test.sh": "set -eu; for file in ./*.vars; do . $file; done; echo PASS\n"})
	ide := w.stdio()
	checked := with(as("coder"), args{"check": test})
	ide.start("renamer", w.script(replace("rate.vars", "RATE", "TAX_RATE"), say("ok")), checked)
	ide.start("user", w.script(write("tax.vars", "TAX=$((3 * $RATE))\n"), say("ok")), checked)
	last := w.script(say("Both are done, so all is well."), replace("tax.vars", "RATE", "TAX_RATE"), say("Mended."))
	ide.start("last", last, checked, args{"depends_on": []string{"renamer", "user"}})

	a := is(t, ide.wait("last"), done)
	contains(t, w.request(last, 1).Last().Text, "RATE: ")
	equal(t, "response and files_changed", []any{a.Response, a.Evidence.FilesChanged}, []any{"Mended.", []string{"tax.vars"}})
	review := w.script(bash(test), echo())
	contains(t, is(t, ide.run("reviewer", review, as("reviewer"), args{"depends_on": "last"}), done).Response, "PASS")
	ide.merge("last")
	equal(t, "the workspace", w.git("status", "--short"), " M rate.vars\n?? tax.vars\n")
	contains(t, w.read("tax.vars"), "3 * $TAX_RATE")
}
