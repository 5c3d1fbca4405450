package rawjson

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// escapes is what jsontext writes for each byte that cannot stand in a string.
var escapes = func() (table ['\\' + 1]string) {
	for c := range table {
		quoted, _ := jsontext.AppendQuote(nil, []byte{byte(c)}) // it is ASCII
		table[c] = string(quoted[1 : len(quoted)-1])
	}
	return table
}()

// AppendQuote writes what jsontext's does, but a long text several times faster.
// Bytes that are not UTF-8 become U+FFFD.
func AppendQuote(out, text []byte) jsontext.Value {
	if !utf8.Valid(text) {
		out, _ = jsontext.AppendQuote(out, text)
		return out
	}
	out = append(out, '"')
	copied := 0
	for at := 0; at < len(text); at++ {
		for ; at < len(text)-8; at += 8 {
			if found := specials(binary.LittleEndian.Uint64(text[at : at+8 : at+8])); found != 0 {
				at += firstOf(found)
				break
			}
		}
		if c := text[at]; c < ' ' || c == '"' || c == '\\' {
			out = append(append(out, text[copied:at]...), escapes[c]...)
			copied = at + 1
		}
	}
	return append(append(out, text[copied:]...), '"')
}
