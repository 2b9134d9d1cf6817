// Package batch holds the items of a batch, and fills them into its prompt and its check. It touches no file and no store.
//
// rows.go reads items from JSON, and table.go from what a spreadsheet saves. task.go finds the placeholders, and makes sure
// that each item fits them before any member starts. check.go quotes a value for its place in a command, and
// check_programs.go knows which arguments are run as code.
package batch

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// The limits of a batch's items. Sizes are in bytes.
const (
	MaxItems    = 10_000
	MaxItemSize = 256 << 10
	MaxSize     = 16 << 20 // of all items together, and of a file that holds them
)

// Item is what one member works on, as JSON text: a string, or a value with fields.
type Item string

// Text returns the item for a plain string.
func Text(s string) Item {
	data, _ := text.JSON(text.Storable(s)) // a plain value
	return Item(data)
}

// String returns what {item} stands for.
func (i Item) String() string { return textOf(gjson.Parse(string(i))) }

// textOf returns a string without its quotes, nothing for null, and any other value as it was written.
func textOf(value gjson.Result) string {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return text.Storable(value.Str)
	}
	return value.Raw
}

// object returns the item as a JSON object, if it is one or is a string that holds one, as models send objects in items.
func (i Item) object() (_ gjson.Result, ok bool) {
	value := gjson.Parse(string(i))
	if value.Type != gjson.String {
		return value, value.IsObject()
	}
	inner := gjson.Parse(value.Str)
	return inner, inner.IsObject() && json.Valid([]byte(value.Str))
}

// values returns what each placeholder stands for, by its name. {item} is the whole item, even if a field has that name.
func (i Item) values() map[string]string {
	values := map[string]string{}
	if object, ok := i.object(); ok {
		for name, value := range object.ForEach {
			values[name.Str] = textOf(value)
		}
	}
	values[wholeItem] = i.String()
	return values
}

// list collects items within the limits.
type list struct {
	items []Item
	size  int
}

func (l *list) add(item Item) error {
	const remedy = "put the material in files, and let the items name those"
	l.items = append(l.items, item)
	l.size += len(item)
	switch {
	case len(l.items) > MaxItems:
		return fmt.Errorf("there are more than %d items, which is the limit: split them into several batches", MaxItems)
	case len(item) > MaxItemSize:
		return fmt.Errorf("item %d has %d bytes, over the limit of %d KiB: %s", len(l.items), len(item), MaxItemSize>>10, remedy)
	case l.size > MaxSize:
		return fmt.Errorf("the items together pass the limit of %d MiB: %s", MaxSize>>20, remedy)
	}
	return nil
}
