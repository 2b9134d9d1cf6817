package batch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const saveAsCSV = `save it as "CSV UTF-8"`

// CheckFileName refuses a file whose name is not that of a format which Rows reads.
func CheckFileName(name string) error {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv", ".jsonl", ".json":
		return nil
	case ".xlsx", ".xlsm", ".xls", ".ods", ".numbers":
		return errors.New("it is a workbook: " + saveAsCSV)
	}
	return errors.New("its name must end in .csv, .tsv, .jsonl or .json")
}

// Decode returns the text of a file of items. It refuses one in which characters would be lost.
func Decode(data []byte) (string, error) {
	content, err := text.Decode(data)
	if err != nil {
		return "", err
	}
	if strings.Contains(content, "\x00") {
		return "", errors.New("it is a workbook, another binary file or UTF-16 with no byte-order mark: " + saveAsCSV)
	}
	if before, _, lost := strings.Cut(content, "\uFFFD"); lost && !utf8.Valid(data) {
		return "", fmt.Errorf("line %d is not UTF-8: %s", strings.Count(before, "\n")+1, saveAsCSV)
	}
	return content, nil
}

// Rows returns the items in the content of the named file. The note, if there is one, says what was taken for its header.
func (t Task) Rows(name, content string) (items []Item, note string, err error) {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json":
		items, err = Elements(content)
	case ".jsonl":
		items, err = Lines(content)
	default:
		return readTable(content, t.names())
	}
	return items, "", err
}

// Elements returns the elements of a JSON array, or of an object's only array.
func Elements(content string) ([]Item, error) {
	compact, line, err := compactJSON(content)
	if err != nil {
		return nil, fmt.Errorf("line %d is not valid JSON (%w); a file with one value on each line must be named .jsonl", line, err)
	}
	array := gjson.Parse(compact)
	if object := array; object.IsObject() {
		var names []string
		for name, value := range object.ForEach {
			if value.IsArray() {
				array = value
				names = append(names, name.Raw)
			}
		}
		if len(names) > 1 {
			return nil, fmt.Errorf("it has several arrays (%s), and must have only that of the items", text.Line(strings.Join(names, ", "), 200))
		}
	}
	if !array.IsArray() {
		return nil, errors.New("it must be an array, or an object with one array")
	}
	var all list
	for _, element := range array.ForEach {
		if err := all.addJSON(element.Raw); err != nil {
			return nil, err
		}
	}
	return all.items, nil
}

// Lines returns the values in JSON Lines.
func Lines(content string) ([]Item, error) {
	var all list
	number := 0
	for line := range strings.Lines(content) {
		if number++; strings.TrimSpace(line) == "" {
			continue
		}
		compact, _, err := compactJSON(line)
		if err != nil {
			return nil, fmt.Errorf("line %d is not valid JSON (%w): each line must hold one whole value", number, err)
		}
		if err := all.addJSON(compact); err != nil {
			return nil, err
		}
	}
	return all.items, nil
}

func (l *list) addJSON(value string) error {
	if value == "null" {
		return fmt.Errorf("item %d is null: take it out", len(l.items)+1)
	}
	return l.add(Item(value))
}

// compactJSON takes the spaces out of a JSON value, and keeps its numbers and the order of its fields. line is that of an error.
func compactJSON(content string) (compact string, line int, err error) {
	var value json.RawMessage
	if err := json.Unmarshal([]byte(content), &value); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			content = content[:min(int(syntax.Offset), len(content))]
		}
		return "", strings.Count(content, "\n") + 1, err
	}
	var out bytes.Buffer
	err = json.Compact(&out, value)
	return out.String(), 0, err
}
