package sql

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/inflight"
	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

// envelopeBytes is room for everything in a result but its columns and rows.
const envelopeBytes = 512

var null = jsontext.Value("null")

// table collects a statement's rows within the limits.
//
// A row is an object, so that a mask can find a value by its column's name.
// Columns that share a name share the key, whose value is then an array.
type table struct {
	limits Options
	write  bool

	names     []string
	positions map[string][]int
	columns   jsontext.Value
	// spool collects the rows, with commas between them, and rows then has the same.
	spool    *inflight.Spool
	rows     []byte
	count    int
	size     int
	affected int64
	// cut names the limit that left rows out.
	cut string
}

func (t *table) setColumns(names []string, types []jsontext.Value) {
	t.positions = map[string][]int{}
	for i, name := range names {
		name = strings.ToValidUTF8(name, "\uFFFD")
		if t.positions[name] == nil {
			t.names = append(t.names, name)
		}
		t.positions[name] = append(t.positions[name], i)
	}
	t.columns = t.object(types)
	if t.size = envelopeBytes + cost(t.columns); t.size > t.limits.MaxResultBytes && len(names) > 0 {
		t.columns = nil
		t.cutBySize()
	}
}

func (t *table) object(values []jsontext.Value) jsontext.Value {
	object := make(rawjson.Object, len(t.names))
	for i, name := range t.names {
		var shared []jsontext.Value
		for _, position := range t.positions[name] {
			shared = append(shared, values[position])
		}
		object[i] = rawjson.Member{Key: name, Value: shared[0]}
		if len(shared) > 1 {
			object[i].Value = rawjson.Array(shared)
		}
	}
	return object.JSON()
}

// cost is what a value adds to the result: once as it is, and once escaped in the text.
func cost(value jsontext.Value) int { return len(value) + len(secrets.Quote(value)) }

func (t *table) cutBySize() {
	t.cut = cmp.Or(t.cut, fmt.Sprintf("the size limit of %d bytes", t.limits.MaxResultBytes))
}

// add takes a row if it fits. read returns nil for a row that is too large to copy.
func (t *table) add(read func() []jsontext.Value) {
	if t.cut != "" {
		return
	}
	if t.count >= t.limits.MaxRows {
		t.cut = fmt.Sprintf("the limit of %d rows", t.limits.MaxRows)
		return
	}
	values := read()
	if values == nil {
		t.cutBySize()
		return
	}
	row := t.object(values)
	if t.size += cost(row); t.size > t.limits.MaxResultBytes {
		t.cutBySize()
		return
	}
	if t.count > 0 {
		_, _ = t.spool.Write([]byte(",")) // it never fails
	}
	_, _ = t.spool.Write(row)
	t.count++
}

// done reports that the statement need not go on. A write always runs to its end.
func (t *table) done() bool { return t.cut != "" && !t.write }

// first returns a column of the first row, or nil.
func (t *table) first(name string) jsontext.Value {
	row, _ := rawjson.ParseObject(t.rows) // it reads only the first, if there is one
	return row.Get(name)
}

func (t *table) result() jsontext.Value {
	columns := t.columns
	if columns == nil {
		columns = jsontext.Value("{}")
	}
	body := rawjson.Object{
		{Key: "columns", Value: columns},
		{Key: "rows", Value: rawjson.Array([]jsontext.Value{t.rows})},
		{Key: "rowCount", Value: rawjson.Must(t.count)},
	}
	if t.write {
		body = body.With("rowsAffected", rawjson.Must(t.affected))
	}
	if t.cut != "" {
		note := "Rows were left out at " + t.cut + "."
		if t.write {
			note += " The whole statement ran and was committed."
		}
		body = body.With("truncated", rawjson.Must(true)).With("note", jsonString(note))
	}
	data := body.JSON()
	const start, middle = `{"content":[{"type":"text","text":`, `}],"structuredContent":`
	result := append(make([]byte, 0, max(t.size, envelopeBytes)), start...)
	result = rawjson.AppendQuote(result, data)
	return append(append(append(result, middle...), data...), '}')
}

func jsonString(text string) jsontext.Value {
	return rawjson.String(strings.ToValidUTF8(text, "\uFFFD"))
}

// jsonInteger quotes what a client that reads numbers as doubles would round.
func jsonInteger(n int64) jsontext.Value {
	const maxExact = 1<<53 - 1
	if n > maxExact || n < -maxExact {
		return jsonString(strconv.FormatInt(n, 10))
	}
	return strconv.AppendInt(nil, n, 10)
}

func jsonFloat(f float64) jsontext.Value {
	switch {
	case math.IsNaN(f):
		return jsonString("NaN")
	case math.IsInf(f, 1):
		return jsonString("Infinity")
	case math.IsInf(f, -1):
		return jsonString("-Infinity")
	}
	return rawjson.Must(f)
}
