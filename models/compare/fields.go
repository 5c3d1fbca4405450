package compare

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// MaxBytes is the size of the largest arguments that are compared whole.
	MaxBytes = 16 << 10
	// maxFields is the most fields that are.
	maxFields = 50
	// maxShortened is how much of a name or a value is compared otherwise.
	maxShortened = 200
)

const pathSeparator = " › "

// Fields lists a call's arguments by their paths, with each list as one value. It reports whether that is all of them.
// What it leaves out is stood for by a digest, so that calls which differ there still differ.
func Fields(arguments jsontext.Value) (fields rawjson.Object, whole bool) {
	rest := flatten(&fields, "", arguments)
	whole = rest == nil && len(arguments) <= MaxBytes
	if whole {
		return fields, true
	}
	for i, field := range fields {
		fields[i].Key = shortened(field.Key)
		if text := rawjson.Plain(field.Value); len(text) > maxShortened {
			fields[i].Value = rawjson.String(shortened(text))
		}
	}
	if rest != nil {
		fields = append(fields, rawjson.Member{Key: "(more)", Value: rawjson.String(standIn(string(rest)))})
	}
	return fields, false
}

// flatten returns the text of what did not fit.
func flatten(fields *rawjson.Object, path string, value jsontext.Value) (rest []byte) {
	members, _ := rawjson.ParseObject(value) // anything else has none
	if len(members) == 0 && path != "" {
		*fields = append(*fields, rawjson.Member{Key: path, Value: value})
	}
	for _, member := range members {
		if len(*fields) == maxFields {
			rest = append(append(rest, member.Key...), member.Value...)
			continue
		}
		name := member.Key
		if name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(name, `›"(`) {
			name = strconv.Quote(name) // or it could pass for another path
		}
		rest = append(rest, flatten(fields, strings.TrimPrefix(path+pathSeparator+name, pathSeparator), member.Value)...)
	}
	return rest
}

func shortened(text string) string {
	if len(text) <= maxShortened {
		return text
	}
	return models.Clip(text, maxShortened) + " " + standIn(text)
}

func standIn(text string) string {
	return fmt.Sprintf("[%d bytes, sha256 %.12s]", len(text), models.Digest(text))
}
