package dashboard

import (
	"regexp"
	"testing"
)

func TestABrowserKeepsOnlyTheAssetsOfThisRelease(t *testing.T) {
	s := newSeeded(t, emptyStore(t))
	links := regexp.MustCompile(`assets/[^"]+`).FindAllString(s.get("/"), -1)
	equal(t, len(links), 4)
	for _, link := range links {
		s.has(s.request("/"+link).Header().Get("Cache-Control"), "immutable")
	}
	other := s.request("/assets/other/live.js")
	s.has(other.Body.String(), "follow")
	equal(t, other.Header().Get("Cache-Control"), "no-store")
}
