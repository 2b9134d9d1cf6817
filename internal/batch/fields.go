package batch

// Field is a named part of an item, or of a member's output.
type Field struct{ Name, Value string }

// Fields returns an object's fields in their order, each value as a placeholder would give it. Any other value has none.
func (i Item) Fields() (fields []Field) {
	if object, ok := i.object(); ok {
		for name, value := range object.ForEach {
			fields = append(fields, Field{textOf(name), textOf(value)})
		}
	}
	return fields
}

// maxColumns bounds the columns that the fields of items, or of outputs, get in a table.
const maxColumns = 200

// Columns gives each field of some values a column of its own. The zero value has none.
type Columns struct {
	Names []string
	index map[string]int
}

// Add makes room for a value's fields, and reports whether they all have a column.
func (c *Columns) Add(value Item) bool {
	if c.index == nil {
		c.index = map[string]int{}
	}
	for _, field := range value.Fields() {
		if _, known := c.index[field.Name]; !known && len(c.Names) < maxColumns {
			c.index[field.Name] = len(c.Names)
			c.Names = append(c.Names, field.Name)
		}
	}
	_, whole := c.Spread(value)
	return whole == ""
}

// Spread returns a cell for each column. A value that they cannot hold without loss leaves them empty, and is returned whole.
func (c *Columns) Spread(value Item) (cells []string, whole string) {
	cells = make([]string, len(c.Names))
	filled := make([]bool, len(c.Names))
	fields := value.Fields()
	for _, field := range fields {
		at, known := c.index[field.Name]
		if !known || filled[at] {
			return make([]string, len(c.Names)), value.String()
		}
		cells[at], filled[at] = field.Value, true
	}
	if len(fields) == 0 {
		return cells, value.String()
	}
	return cells, ""
}
