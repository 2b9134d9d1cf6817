package loop

import (
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// maxDraft is how many bytes of a reply's end are shown.
const maxDraft = 16 << 10

// draft is a text that arrives in pieces, and is shown meanwhile. It cleans each byte once and keeps only the end, so a look
// costs no more in a long reply than in a short one. The zero value is empty.
type draft struct {
	raw     []byte          // what is new, or was held back at the last look
	clean   strings.Builder // the end of what came before raw
	dropped int             // how many bytes came before clean
}

func (d *draft) add(piece string) { d.raw = append(d.raw, piece...) }

// read returns the text so far, redacted, and without the space around it. An end that may be the start of a secret is held
// back, however short it is.
func (d *draft) read(secrets *secret.Set) journal.Draft {
	raw := string(d.raw)
	safe := secrets.SafeLength(raw, len(strings.TrimRightFunc(raw, unicode.IsSpace)))
	d.raw = append(d.raw[:0], raw[safe:]...)
	added := text.Storable(secrets.Redact(raw[:safe]))
	if d.clean.Len() == 0 {
		added = strings.TrimLeftFunc(added, unicode.IsSpace)
	}
	d.clean.WriteString(added)

	all := d.clean.String()
	shown := journal.Draft{Text: strings.TrimRightFunc(all, unicode.IsSpace), Start: d.dropped}.Tail(maxDraft)
	if before := shown.Start - d.dropped; before > maxDraft {
		d.dropped = shown.Start
		d.clean.Reset()
		d.clean.WriteString(all[before:])
	}
	return shown
}
