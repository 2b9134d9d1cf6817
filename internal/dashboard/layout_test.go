package dashboard

import (
	"path/filepath"
	"testing"
)

func TestWorkspacesWithOneFolderNameAreToldApart(t *testing.T) {
	all := []string{"~/a/shop/api", "~/b/shop/api", "~/blog/api", "/api", "/", "~/docs", "~/docs", "~/my-docs"}
	want := []string{"a/shop/api", "b/shop/api", "blog/api", "/api", "/", "docs", "docs", "my-docs"}
	for i := range all {
		all[i] = filepath.FromSlash(all[i])
	}
	for i, path := range all {
		equal(t, filepath.ToSlash(shortestEnd(path, all)), want[i])
	}
}
