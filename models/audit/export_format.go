package audit

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// lineWriter returns the function that writes one record. For CSV it first writes the header.
func (e Export) lineWriter(out io.Writer) (func(jsontext.Value) error, error) {
	if !e.CSV {
		return func(record jsontext.Value) error {
			_, err := out.Write(append(record, '\n'))
			return err
		}, nil
	}
	columns, err := e.columns()
	if err != nil {
		return nil, err
	}
	table := csv.NewWriter(out)
	// A line is derived from the JSON record, so the two formats cannot drift apart.
	write := func(record jsontext.Value) error {
		fields, err := rawjson.ParseObject(record)
		if err != nil {
			return err
		}
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = cellOf(fields, column)
		}
		return table.WriteAll([][]string{cells})
	}
	return write, table.WriteAll([][]string{columns})
}

func cellOf(record rawjson.Object, key string) string {
	if value := record.Get(key); value.Kind() != '"' {
		return string(value)
	}
	return TextCell(record.Text(key))
}

// TextCell puts an apostrophe before a text that a spreadsheet would run as a formula.
func TextCell(text string) string {
	if start := strings.TrimLeft(text, " \t\r\n"); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}
