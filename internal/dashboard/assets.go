package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"time"
)

//go:embed assets
var assets embed.FS

// styleSheetName is the name under which all style sheets are served as one.
const styleSheetName = "style.css"

// assetURL names an asset with the version of all of them, so that a browser need ask for none twice.
func (d *dashboard) assetURL(name string) string { return "assets/" + d.assetVersion() + "/" + name }

func digestOfAssets() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(joined(assetNames("*"))))
}

func (d *dashboard) showAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := assets.ReadFile("assets/" + name)
	if name == styleSheetName {
		content = styleSheet()
	} else if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.PathValue("version") == d.assetVersion() { // During an upgrade, the page may have come from another release.
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// styleSheet joins the style sheets. base.css comes first, so that the others can override it.
func styleSheet() []byte {
	const base = "assets/base.css"
	others := slices.DeleteFunc(assetNames("*.css"), func(name string) bool { return name == base })
	return joined(slices.Insert(others, 0, base))
}

func assetNames(pattern string) []string {
	names, _ := fs.Glob(assets, "assets/"+pattern) // the patterns are valid
	return names
}

func joined(names []string) (all []byte) {
	for _, name := range names {
		content, _ := assets.ReadFile(name) // it was just listed
		all = append(all, content...)
	}
	return all
}
