package dashboard

import (
	"mime"
	"net/http"
)

// csvURL is where the rows of the page's batch that pass its filters are, as a file.
func (p *page) csvURL() string {
	return "table.csv" + address{agent: p.at.agent, status: p.at.status, search: p.at.search}.url()
}

// sendCSV streams a batch's table. A fault along the way breaks the connection, so that a part is never taken for the whole.
func (d *dashboard) sendCSV(w http.ResponseWriter, r *http.Request) {
	p, err := d.locate(r)
	if err == nil && p.agent.Agent == nil {
		err = errNotFound
	}
	if err != nil {
		sendText(w, "", err)
		return
	}
	file := &csvFile{ResponseWriter: w, name: p.agent.Name + ".csv"}
	switch err := p.Team.WriteCSV(r.Context(), p.person, p.agent.ID, p.rowFilter(), file); {
	case err != nil && file.begun:
		panic(http.ErrAbortHandler)
	case err != nil:
		sendText(w, "", err)
	}
}

// csvFile is a response that becomes a download at its first write.
type csvFile struct {
	http.ResponseWriter
	name  string
	begun bool
}

func (f *csvFile) Write(data []byte) (int, error) {
	if !f.begun {
		f.begun = true
		f.Header().Set("Content-Type", "text/csv; charset=utf-8")
		f.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.name}))
	}
	return f.ResponseWriter.Write(data)
}
