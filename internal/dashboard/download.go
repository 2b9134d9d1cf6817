package dashboard

import (
	"io"
	"mime"
	"net/http"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

const plainText = "text/plain; charset=utf-8"

// showText answers with one of an agent's views as plain text. Unlike a page, it cuts nothing.
func (d *dashboard) showText(w http.ResponseWriter, r *http.Request) {
	d.download(w, r, func(p *page, out io.Writer) error {
		w.Header().Set("Content-Type", plainText)
		if p.at.view == team.TranscriptView {
			return d.Team.WriteTranscript(r.Context(), p.person, p.agent.ID, out)
		}
		whole, err := d.Team.View(r.Context(), p.person, team.ReadRequest{Agent: p.agent.ID, View: p.at.view})
		if err == nil {
			_, err = io.WriteString(out, whole)
		}
		return err
	})
}

// sendCSV answers with the rows of a batch's table that pass the address's filters.
func (d *dashboard) sendCSV(w http.ResponseWriter, r *http.Request) {
	d.download(w, r, func(p *page, out io.Writer) error {
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": p.agent.Name + ".csv"}))
		return d.Team.WriteCSV(r.Context(), p.person, p.agent.ID, p.rowFilter(), out)
	})
}

// download answers with what write makes of the request's agent, as it is written. A fault before the first byte is
// explained. A later one breaks the connection, so that a part is never taken for the whole.
func (d *dashboard) download(w http.ResponseWriter, r *http.Request, write func(*page, io.Writer) error) {
	p, err := d.locate(r)
	if err == nil && p.agent.Agent == nil {
		err = errNotFound
	}
	out := &notingWriter{Writer: w}
	if err == nil {
		err = write(p, out)
	}
	switch {
	case err != nil && out.begun:
		panic(http.ErrAbortHandler)
	case err != nil:
		w.Header().Del("Content-Disposition")
		d.sendText(w, "", err)
	}
}

// notingWriter notes whether it has been written to.
type notingWriter struct {
	io.Writer
	begun bool
}

func (w *notingWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(data)
}
