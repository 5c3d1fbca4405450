package mend

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// shape has, for the members of an object that MCP defines, the test of what each may hold.
type shape map[string]func(jsontext.Value) bool

var (
	definitionShape = shape{
		"title": isText, "description": isText, "annotations": isObject, "icons": isList, "_meta": isObject,
	}
	hintsShape = shape{
		"title": isText, "readOnlyHint": isBoolean, "destructiveHint": isBoolean,
		"idempotentHint": isBoolean, "openWorldHint": isBoolean,
	}
	iconShape = shape{"src": isText, "mimeType": isText, "sizes": isListOfTexts, "theme": isTheme}
)

func isListOfTexts(value jsontext.Value) bool {
	isOther := func(item jsontext.Value) bool { return !isText(item) }
	return isList(value) && !slices.ContainsFunc(rawjson.Elements(value), isOther)
}

func isTheme(value jsontext.Value) bool {
	return rawjson.Plain(value) == "light" || rawjson.Plain(value) == "dark"
}

// Fields mends all of a definition but its schemas, by leaving out what has the wrong type.
func Fields(definition rawjson.Object) (mended rawjson.Object, sentences []string) {
	var left notes
	mended = definitionShape.keep(definition, "", &left)
	hints := mended.Object("annotations")
	if kept := hintsShape.keep(hints, "annotations.", &left); len(kept) < len(hints) {
		mended = mended.With("annotations", kept.JSON())
	}
	if icons, changed := mendIcons(rawjson.Elements(mended.Get("icons")), &left); changed {
		mended = mended.With("icons", rawjson.Array(icons))
	}
	return mended, left.sentences("")
}

func (s shape) keep(object rawjson.Object, prefix string, left *notes) rawjson.Object {
	return slices.DeleteFunc(slices.Clone(object), func(member rawjson.Member) bool {
		if member.Key == "inputSchema" || member.Key == "outputSchema" {
			return false
		}
		fits := s[member.Key]
		if (fits == nil || fits(member.Value)) && (isText(member.Value) || rawjson.FitsFloats(member.Value)) {
			return false
		}
		left.add(fmt.Sprintf("The field %q holds what clients refuse, and is left out", prefix+models.Clip(member.Key, 40)), nil)
		return true
	})
}

func mendIcons(icons []jsontext.Value, left *notes) (kept []jsontext.Value, changed bool) {
	for _, value := range icons {
		icon, _ := rawjson.ParseObject(value) // anything else has no src
		if !isText(icon.Get("src")) {
			left.add(`An icon without a "src" is left out`, nil)
			changed = true
			continue
		}
		mended := iconShape.keep(icon, "icons.", left)
		kept = append(kept, mended.JSON())
		changed = changed || len(mended) < len(icon)
	}
	return kept, changed
}
