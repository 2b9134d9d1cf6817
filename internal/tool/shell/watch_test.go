package shell

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"testing"
	"time"
)

// The types below are the stored format. Gob matches fields by their names, and silently drops one that has been renamed.
func TestAStoredBaselineOpensWhole(t *testing.T) {
	type protection struct {
		Started            time.Time
		Writable, Watched  []string
		Present            map[string]bool
		Links              map[string]string
		Mounts, Unreadable []string
	}
	type version struct {
		Changed int64
		Content string
	}
	stored := struct {
		Key        string
		Protection *protection
		Files      map[string]version
	}{
		Key: "key",
		Protection: &protection{
			time.Unix(1, 0).UTC(), []string{"a"}, []string{"b"}, map[string]bool{"c": true}, map[string]string{"d": "e"}, []string{"f"}, []string{"g"},
		},
		Files: map[string]version{"h": {2, "i"}},
	}
	var file bytes.Buffer
	if err := gob.NewEncoder(&file).Encode(stored); err != nil {
		t.Fatal(err)
	}
	var opened baseline
	if err := gob.NewDecoder(&file).Decode(&opened); err != nil {
		t.Fatal(err)
	}
	got, want := fmt.Sprint(opened.Key, opened.Protection, opened.Files), fmt.Sprint(stored.Key, stored.Protection, stored.Files)
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
