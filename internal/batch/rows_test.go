package batch

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
)

func rowsOf(name, data, prompt string) ([]Item, error) {
	content, err := Decode([]byte(data))
	if err != nil {
		return nil, err
	}
	items, _, err := Task{Prompt: prompt}.Rows(name, content)
	return items, err
}

func TestATableReadsLikeACleanOne(t *testing.T) {
	const want = `{"id":"07","cost":"1,5"}{"id":"8","cost":"2,5"}`
	utf16 := "\xff\xfe" + strings.Join(strings.Split("id\tcost\r\n07\t1,5\r\n8\t2,5\r\n", ""), "\x00") + "\x00"
	for name, data := range map[string]string{
		"clean":                  "id,cost\n07,\"1,5\"\n8,\"2,5\"\n",
		"a mark and CRLF":        "\uFEFFid,cost\r\n07,\"1,5\"\r\n8,\"2,5\"",
		"CR":                     "id;cost\r07;1,5\r8;2,5\r",
		"CR twice":               "id;cost\r\r\n07;1,5\r\r\n8;2,5\r\r\n",
		"all in quotes":          "\"id\";\"cost\"\n\"07\";\"1,5\"\n\"8\";\"2,5\"\n",
		"UTF-16 with tabs":       utf16,
		"a named separator":      "sep=:\nid:cost\n07:1,5\n8:2,5\n",
		"empty rows and columns": ";;;\n\n;id;cost;\n;;;\n;07;1,5;\n  \n;8;2,5;\n;;;\n",
		"padding":                " id ; cost \n 07 ; 1,5 \n8; \"2,5\"\n",
		"a padded title":         "Costs, in March;\nid;cost\n07;1,5\n8;2,5\n",
		"titles that stand off":  "Costs\nMarch\n\nid;cost\n07;1,5\n8;2,5\n",
	} {
		for _, prompt := range []string{"{item}", "{id}"} {
			t.Run(name+" for "+prompt, func(t *testing.T) {
				items, err := rowsOf("a.csv", data, prompt)
				checkOutcome(t, joined(items), err, want, "")
			})
		}
	}
}

func TestRows(t *testing.T) {
	for name, c := range map[string]struct{ file, data, prompt, want, problem string }{
		"quoted breaks and spaces":  {data: "\"a\nb\",c\n\"1\r\n2\",\" x \"\n", want: `{"a b":"1\n2","c":" x "}`},
		"an empty last cell":        {data: "a,b\n1,\n", want: `{"a":"1","b":""}`},
		"one column":                {data: "name\na; b\nc\nd, e\nf\n", want: `{"name":"a; b"}{"name":"c"}{"name":"d, e"}{"name":"f"}`},
		"one, in quotes":            {data: "name\n\"a, b\"\n", want: `{"name":"a, b"}`},
		"one, padded":               {data: "name;;\na;;\n", want: `{"name":"a"}`},
		"one of decimals, named":    {data: "cost\n1,5\n2,5\n", prompt: "{cost}", want: `{"cost":"1,5"}{"cost":"2,5"}`},
		"one of decimals":           {data: "cost\n1,5\n2,5\n", problem: "line 1 could be a title or the header"},
		"one below a title, named":  {data: "List\n\nname\na\nb\n", prompt: "{name}", want: `{"name":"a"}{"name":"b"}`},
		"one below a title":         {data: "List\n\nname\na\nb\n", problem: "line 1 could be a title"},
		"a bare title, named":       {data: "List\na,b\n1,2\n", prompt: "{a}", want: `{"a":"1","b":"2"}`},
		"a bare title":              {data: "List\na,b\n1,2\n", problem: "line 1 could be a title"},
		"a preamble, named":         {data: "Made,today,\na,b,c\n1,2,3\n", prompt: "{a}", want: `{"a":"1","b":"2","c":"3"}`},
		"a preamble":                {data: "Made,today,\na,b,c\n1,2,3\n", problem: "above the header"},
		"a preamble as wide":        {data: "Made,today\na,b\n1,2\n", prompt: "{a}", problem: "line 1 and line 2"},
		"braces that name a value":  {data: "a,b\nid,2\n", prompt: "{item} at /{id}", want: `{"a":"id","b":"2"}`},
		"two separators":            {data: "a;b,c\n1;2,3\n", problem: "sep="},
		"two separators, named":     {data: "a;b,c\n1;2,3\n", prompt: "{a}", want: `{"a":"1","b,c":"2,3"}`},
		"no header":                 {data: "7,a\n8,b\n", problem: "add a header"},
		"a list with no header":     {data: "src/a.go\nsrc/b.go\n", problem: "add a header"},
		"a repeated name":           {data: "a,a\n1,2\n", problem: `"a" twice`},
		"a column with no name":     {data: "a,,c\n1,2,3\n", problem: "column 2"},
		"a long row":                {data: "a,b\n1,2\n1,2,3\n", problem: "line 3 has a value in column 3"},
		"a short row":               {data: "a,b,c\nx,y\nz,2,3\n", want: `{"a":"x","b":"y","c":""}{"a":"z","b":"2","c":"3"}`},
		"only short rows, named":    {data: "a,b\nx\n", prompt: "{a}", want: `{"a":"x","b":""}`},
		"a wider title":             {data: "Made,by,me\na,b\n1,2\n", problem: "line 1 could be a title"},
		"a title with a comma":      {data: "Costs, March\na;b\nx;1,5\n", problem: "line 1 could be a title"},
		"an exact reading wins":     {data: "a;b,c\n1;2,3\n4;5\n", want: `{"a":"1","b,c":"2,3"}{"a":"4","b,c":"5"}`},
		"a quote within a value":    {data: "a\tb\n5\" disk\t\"x\"\n", want: `{"a":"5\" disk","b":"x"}`},
		"that and an open quote":    {data: "a,b\n5\",1\n\"2,3\n4,5\n", problem: "double each quote"},
		"the index of a data frame": {data: ",a\n0,x\n", want: `{"index":"0","a":"x"}`},
		"a total":                   {data: "a,b\nx,2\nTotal\n", want: `{"a":"x","b":"2"}{"a":"Total","b":""}`},
		"one below a comment":       {data: "# Made today\nname\na\n", problem: "line 1 looks like a title"},
		"a repeated header":         {data: "a,b\n1,2\na,b\n", problem: "line 3 repeats"},
		"an open quote":             {data: "a,b\n1,\"2\n3,4\n", problem: "line 2"},
		"not UTF-8":                 {data: "a,b\nZw\xf6lf,2\n", problem: "line 2 is not UTF-8"},
		"a workbook":                {data: "PK\x03\x04\x14\x00", problem: "workbook"},
		"nothing":                   {data: "\n,,\n"},
		"JSON keeps order and size": {file: "a.json", data: "[{\"b\": 12345678901234567890,\n\"a\": 1.0}, \"x\"]", want: `{"b":12345678901234567890,"a":1.0}"x"`},
		"an object's only array":    {file: "a.JSON", data: `{"n": 1, "found": [1, 2]}`, want: "12"},
		"several arrays":            {file: "a.json", data: `{"a": [], "b": []}`, problem: `"a", "b"`},
		"no array":                  {file: "a.json", data: `{"a": 1}`, problem: "must be an array"},
		"null":                      {file: "a.json", data: `[1, null]`, problem: "item 2 is null"},
		"lines under another name":  {file: "a.json", data: "{}\n{}\n", problem: "line 2"},
		"lines":                     {file: "a.jsonl", data: "\uFEFF{\"a\": 1}\r\n\r\n\"x\"", want: `{"a":1}"x"`},
		"a broken line":             {file: "a.jsonl", data: "1\n\n{\n", problem: "line 3"},
	} {
		t.Run(name, func(t *testing.T) {
			items, err := rowsOf(cmp.Or(c.file, "a.csv"), c.data, c.prompt)
			checkOutcome(t, joined(items), err, c.want, c.problem)
		})
	}
}

func FuzzRows(f *testing.F) {
	f.Add("Title;;\nid;cost\n1;\"a\nb\"\n", "ls {id} \"{item}\"")
	f.Add("sep=|\na\n \"b\" \n", "sh -c 'cat <<E\n{a}\nE'")
	f.Add(`{"a": [{"b": 1}, {}]}`, "a[{b}]=$(({b}))")
	f.Fuzz(func(t *testing.T, data, check string) {
		for _, name := range []string{"a.csv", "a.json", "a.jsonl"} {
			items, _ := rowsOf(name, data, check)
			items, _, _ = Task{Check: check}.Fit(items)
			for _, item := range items {
				if _, err := item.Check(check); err != nil || !json.Valid([]byte(item)) {
					t.Fatalf("the item %s was accepted, and its check gives %v", item, err)
				}
			}
		}
	})
}
