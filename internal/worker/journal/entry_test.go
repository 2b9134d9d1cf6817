package journal

import (
	"encoding/json"
	"testing"
)

// Entries as ddc132c stores them. A field that is renamed would be lost on the way back.
func TestStoredEntriesAreReadAndWrittenUnchanged(t *testing.T) {
	const (
		usage = `{"steps":1,"input_tokens":9,"cached_tokens":4,"output_tokens":2,"cost_usd":0}`
		tasks = `[{"id":"1","subject":"s","description":"d","state":"pending","owner":"o","blocks":["2"],"blocked_by":["3"],"metadata":{}}]`
	)
	for name, value := range map[string]string{
		"setup":  `{"system":"s","tools":[{"name":"n","description":"d","schema":{},"server":"docs"}],"tasks":` + tasks + `}`,
		"begin":  `{"agent":"sub-1","run":2,"seen":true}`,
		"mail":   `[{"id":1,"kind":"order","from":"leader","text":"<a>"}]`,
		"notice": `{"kind":"wrap_up","text":"t"}`,
		"reply": `{"at":1,"model":"a/b","text":"t","calls":[{"id":"c","name":"Read","arguments":"{"}],"raw":{"chat":"<\u00e9"},` +
			`"flaw":"cut","usage":` + usage + `}`,
		"started": `{"call":1}`,
		"waiting": `{"call":1,"until":2}`,
		"result": `{"call":1,"text":"t","failed":true,"images":[{"media_type":"image/png","data":"AQ=="}],"files":{"/a":"v"},` +
			`"changed":["a"],"tasks":` + tasks + `,"waited":true,"refused":"r","denied":true}`,
		"check":   `{"command":"c","exit_code":1,"output":"o","refused":true}`,
		"summary": `{"text":"t","keep":2,"model":"a/b","usage":` + usage + `}`,
	} {
		t.Run(name, func(t *testing.T) {
			stored := `{"` + name + `":` + value + `}`
			var entry Entry
			if err := json.Unmarshal([]byte(stored), &entry); err != nil {
				t.Fatal(err)
			}
			if got, err := entry.Encode(); got != stored || err != nil {
				t.Errorf("got  %s, %v\nwant %s", got, err, stored)
			}
		})
	}
}
