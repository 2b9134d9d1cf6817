package dashboard

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"slices"
	"time"
)

//go:embed assets
var assets embed.FS

// styleSheetName is the name under which all style sheets are served as one.
const styleSheetName = "style.css"

func showAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := assets.ReadFile("assets/" + name)
	if name == styleSheetName {
		content = styleSheet()
	} else if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "private, no-cache")
	w.Header().Set("ETag", etag(content))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// styleSheet joins the style sheets. base.css comes first, so that the others can override it.
func styleSheet() (joined []byte) {
	const base = "assets/base.css"
	names, _ := fs.Glob(assets, "assets/*.css") // the pattern is valid
	names = slices.DeleteFunc(names, func(name string) bool { return name == base })
	for _, name := range slices.Insert(names, 0, base) {
		content, _ := assets.ReadFile(name) // it was just listed
		joined = append(joined, content...)
	}
	return joined
}
