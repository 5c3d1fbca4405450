// Package compare sets the arguments of several calls side by side: what they share, what differs, and which are odd.
//
// It is an aid to reading, and decides nothing.
package compare

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Table is some calls' fields, compared.
type Table struct {
	// Same is the fields that every call has, with one value.
	Same Row
	// Columns names the others. Each row has a cell for each.
	Columns []string
	Rows    []Row
}

// Row is one call's cells.
type Row []Cell

// Cell is one field of one call.
type Cell struct {
	Name string
	// Parts make up the whole value. There are none if the call lacks the field.
	Parts  []Part
	IsText bool
	// Odd is true if nearly all the other calls have another shape here, or a far smaller number.
	Odd bool
}

// Text is the whole value.
func (c Cell) Text() string {
	var text strings.Builder
	for _, part := range c.Parts {
		text.WriteString(part.Text)
	}
	return text.String()
}

// Part is a piece of a value. It differs if most of the calls do not have it.
type Part struct {
	Text    string
	Differs bool
}

// OddCells returns those of the row's cells that are odd.
func (r Row) OddCells() Row {
	return slices.DeleteFunc(slices.Clone(r), func(cell Cell) bool { return !cell.Odd })
}

// Of compares calls, each given as its Fields.
func Of(calls []rawjson.Object) Table {
	table := Table{Rows: make([]Row, len(calls))}
	var names []string
	columns := map[string][]jsontext.Value{}
	for i, fields := range calls {
		for _, field := range fields {
			if columns[field.Key] == nil {
				names = append(names, field.Key)
				columns[field.Key] = make([]jsontext.Value, len(calls))
			}
			columns[field.Key][i] = field.Value
		}
	}
	for _, name := range names {
		values := columns[name]
		if !slices.ContainsFunc(values, func(value jsontext.Value) bool { return !isSame(value, values[0]) }) {
			whole := Part{Text: textOf(values[0])}
			table.Same = append(table.Same, Cell{Name: name, Parts: []Part{whole}, IsText: values[0].Kind() == '"'})
			continue
		}
		table.Columns = append(table.Columns, name)
		for i, cell := range cellsOf(name, values) {
			table.Rows[i] = append(table.Rows[i], cell)
		}
	}
	return table
}

func isSame(a, b jsontext.Value) bool {
	return bytes.Equal(a, b) || a.Kind() == b.Kind() && rawjson.Digest(a) == rawjson.Digest(b)
}

func textOf(value jsontext.Value) string {
	if text := rawjson.Plain(value); text != "" || value == nil {
		return text
	}
	return `""`
}

func cellsOf(name string, values []jsontext.Value) []Cell {
	column := newColumn(values)
	odd := column.odd()
	cells := make([]Cell, len(values))
	for i, tokens := range column.tokens {
		cells[i] = Cell{Name: name, IsText: values[i].Kind() == '"', Odd: odd[i]}
		cells[i].Parts = partsOf(tokens, func(t token) bool { return 2*column.holders[t] <= len(values) })
	}
	return cells
}

// partsOf joins tokens that are alike. A space differs only between two tokens that do.
func partsOf(tokens []token, differs func(token) bool) (parts []Part) {
	var text []byte
	for i, t := range tokens {
		marked := differs(t)
		if t.kind == space {
			marked = i > 0 && i+1 < len(tokens) && differs(tokens[i-1]) && differs(tokens[i+1])
		}
		if i > 0 && marked != parts[len(parts)-1].Differs {
			parts[len(parts)-1].Text, text = string(text), text[:0]
		}
		if len(text) == 0 {
			parts = append(parts, Part{Differs: marked})
		}
		text = append(text, t.text...)
	}
	if len(parts) > 0 {
		parts[len(parts)-1].Text = string(text)
	}
	return parts
}

// Brief shortens the cell to about so many characters, and keeps the part that tells most in view.
func (c Cell) Brief(limit int) Cell {
	const ellipsis = "…"
	parts := c.Parts
	if at := c.mostTelling(); at > 0 && lengthOf(parts) > limit && lengthOf(parts[:at]) > limit/3 {
		lead := []rune(Cell{Parts: parts[:at]}.Text())
		parts = slices.Concat([]Part{{Text: ellipsis + string(lead[len(lead)-limit/3:])}}, parts[at:])
	}
	c.Parts = nil
	for _, part := range parts {
		text := []rune(part.Text)
		if len(text) > limit {
			c.Parts = append(c.Parts, Part{string(text[:limit]) + ellipsis, part.Differs})
			break
		}
		c.Parts = append(c.Parts, part)
		limit -= len(text)
	}
	return c
}

// mostTelling is the index of the first part that differs, or -1. In an odd cell, a number that varies anyway comes last.
func (c Cell) mostTelling() int {
	isNoNumber := func(part Part) bool { return part.Differs && strings.Trim(part.Text, "0123456789.") != "" }
	if at := slices.IndexFunc(c.Parts, isNoNumber); c.Odd && at >= 0 {
		return at
	}
	return slices.IndexFunc(c.Parts, func(part Part) bool { return part.Differs })
}

func lengthOf(parts []Part) (length int) {
	for _, part := range parts {
		length += len([]rune(part.Text))
	}
	return length
}
