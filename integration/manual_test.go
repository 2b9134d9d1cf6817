package integration

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manualPages returns the text of each page of the manual, by its path from the top of the repository.
func manualPages(t *testing.T) map[string]string {
	root := os.DirFS("..")
	paths, err := fs.Glob(root, "docs/*.md")
	must(t, err)
	pages := map[string]string{}
	for _, name := range append(paths, "README.md", "CONTRIBUTING.md") {
		text, err := fs.ReadFile(root, name)
		must(t, err)
		pages[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	return pages
}

// The README's table lists the pages by what a person wants to do.
func TestEachTasksPageOpensWithAnExampleThatWorks(t *testing.T) {
	t.Parallel()
	pages, tests := manualPages(t), exampleTests()
	var listed []string
	for _, row := range regexp.MustCompile(`(?m)^\|.*`).FindAllString(pages["README.md"], -1) {
		for _, link := range regexp.MustCompile(`\(docs/([a-z-]+)\.md\)`).FindAllStringSubmatch(row, -1) {
			listed = append(listed, link[1])
		}
	}
	equal(t, "the pages whose example is run", slices.Sorted(maps.Keys(tests)), slices.Sorted(slices.Values(listed)))
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			opening, _, _ := strings.Cut(pages["docs/"+name+".md"], "\n## ")
			block := regexp.MustCompile("(?s)```\\w+(?: title=\"(.+?)\")?\n(.*?)```").FindStringSubmatch(opening)
			if block == nil {
				t.Fatal("no example comes before the first heading")
			}
			test(t, example{path: block[1], text: block[2]})
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	changelog, err := os.ReadFile("../CHANGELOG.md")
	must(t, err)
	pages["CHANGELOG.md"] = string(changelog)
	for name, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target, anchor := name, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			if !exists("../"+target) || (anchor != "" && !slices.Contains(anchors(pages[target]), anchor)) {
				t.Errorf("%s has a link that leads nowhere: %s", name, link[0])
			}
		}
	}
}

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(page string) (fragments []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		fragments = append(fragments, strings.ReplaceAll(words, " ", "-"))
	}
	return fragments
}

func TestTheManualStaysShort(t *testing.T) {
	t.Parallel()
	words := 0
	for _, text := range manualPages(t) {
		words += len(strings.Fields(text))
	}
	if words > 20_000 {
		t.Errorf("the manual has %d words, and may have 20,000: move edge cases into comments and tests", words)
	}
}
