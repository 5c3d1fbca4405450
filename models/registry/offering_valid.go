package registry

import (
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// A client rejects a whole list for one member of the wrong type, so such members are left out.

// fits reports whether a member's value is one that clients take.
type fits func(jsontext.Value) bool

func isKind(kinds ...jsontext.Kind) fits {
	return func(value jsontext.Value) bool { return slices.Contains(kinds, value.Kind()) }
}

func isAmong(words ...string) fits {
	return func(value jsontext.Value) bool {
		return value.Kind() == '"' && slices.Contains(words, rawjson.Plain(value))
	}
}

func isListOf(element fits) fits {
	return func(value jsontext.Value) bool {
		return value.Kind() == '[' && !slices.ContainsFunc(rawjson.Elements(value), func(v jsontext.Value) bool { return !element(v) })
	}
}

var (
	isText = isKind('"')

	iconMembers = map[string]fits{"src": isText, "mimeType": isText, "sizes": isListOf(isText), "theme": isAmong("light", "dark")}

	listedMembers = map[string]fits{
		"name": isText, "title": isText, "description": isText, "mimeType": isText,
		"size": isKind('0'), "required": isKind('t', 'f'), "arguments": isKind('['),
		"_meta": isKind('{'), "annotations": isKind('{'),
		"icons": isListOf(func(value jsontext.Value) bool {
			icon, _ := rawjson.ParseObject(value) // anything else has no src
			return icon.Get("src") != nil && len(fitting(icon, iconMembers)) == len(icon)
		}),
	}

	annotationMembers = map[string]fits{
		"audience": isListOf(isAmong("user", "assistant")),
		"priority": func(value jsontext.Value) bool {
			priority, err := strconv.ParseFloat(string(value), 64)
			return err == nil && priority >= 0 && priority <= 1
		},
		"lastModified": func(value jsontext.Value) bool {
			_, err := time.Parse(time.RFC3339, rawjson.Plain(value))
			return err == nil
		},
	}
)

func fitting(object rawjson.Object, members map[string]fits) rawjson.Object {
	return slices.DeleteFunc(slices.Clone(object), func(member rawjson.Member) bool {
		check := members[member.Key]
		return check != nil && !check(member.Value)
	})
}

// ValidResource returns a listed resource or template in a form that every client takes.
func ValidResource(listed rawjson.Object) rawjson.Object {
	valid := fitting(listed, listedMembers)
	if valid.Get("annotations") != nil {
		valid = valid.With("annotations", fitting(valid.Object("annotations"), annotationMembers).JSON())
	}
	if valid.Get("name") == nil {
		valid = valid.With("name", rawjson.String(valid.Text("uri")+valid.Text("uriTemplate")))
	}
	return valid
}

func validPrompt(prompt offerEntry) rawjson.Object {
	valid := fitting(prompt.Object, listedMembers)
	if valid.Get("arguments") == nil {
		return valid
	}
	var arguments []jsontext.Value
	for _, argument := range prompt.arguments() {
		arguments = append(arguments, fitting(argument, listedMembers).JSON())
	}
	return valid.With("arguments", rawjson.Array(arguments))
}
