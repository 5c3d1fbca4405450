package registry

import (
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// The keys of the marks that the gateway adds to the structured content of a tool with an output schema.
const (
	// ApprovalKey marks the outcome of an approved call, which ran earlier.
	ApprovalKey = "behalf/approval"
	// ResetKey marks the result of the first call that a member's new process or session served.
	ResetKey = "behalf/reset"
)

var (
	// failureTexts are the members of every refusal. Gemini CLI takes a refusal's text for structured content.
	failureTexts = []string{"error", "message", "ref", "url"}
	// otherOwnKeys are the other members that the gateway's answers may have.
	otherOwnKeys = []string{"elicitations", ApprovalKey, ResetKey}
	ownAnswers   = []jsontext.Value{objectWith(failureTexts...), objectWith(ApprovalKey), objectWith(ResetKey)}

	// wholeObjectKeywords can refuse an object for more than the value of one declared property.
	wholeObjectKeywords = []string{
		"required", "additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames",
		"minProperties", "maxProperties", "dependencies", "dependentRequired", "dependentSchemas",
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const", "$ref", "$dynamicRef", "$recursiveRef",
	}
	anything = jsontext.Value("{}")
)

func objectWith(keys ...string) jsontext.Value {
	return jsontext.Value(`{"type":"object","required":` + string(rawjson.Must(keys)) + `}`)
}

// withRoomForOwnAnswers makes an output schema also take a refusal and a marked result, since clients hold both to it.
//
// What could refuse those moves into the first choice of an anyOf, where it still holds for the tool's own results.
// The properties stay at the top, where programs that derive types look for them.
func withRoomForOwnAnswers(schema rawjson.Object) rawjson.Object {
	var top, choice rawjson.Object
	var moved []jsontext.Pointer
	for _, member := range schema {
		if refusesOwnAnswers(member) {
			choice = append(choice, member)
			moved = append(moved, jsontext.Pointer("").AppendToken(member.Key))
		} else {
			top = append(top, member)
		}
	}
	// Closing an object counts only the properties that are named beside it.
	mayClose := choice.Get("additionalProperties") != nil || choice.Get("unevaluatedProperties") != nil
	properties := schema.Object("properties")
	var named rawjson.Object
	for i, property := range properties {
		if clashesWithOwnKey(property) {
			named = append(named, property)
			moved = append(moved, jsontext.Pointer("/properties").AppendToken(property.Key))
			properties[i].Value = anything
		} else if mayClose {
			named = append(named, rawjson.Member{Key: property.Key, Value: anything})
		}
	}
	if moved == nil {
		return schema
	}
	if named != nil {
		top, choice = top.With("properties", properties.JSON()), choice.With("properties", named.JSON())
	}
	top = top.With("anyOf", rawjson.Array(append([]jsontext.Value{choice.JSON()}, ownAnswers...)))
	roomy, _ := rawjson.ParseObject(followMoves(top.JSON(), moved)) // it was made from an object
	return roomy
}

func refusesOwnAnswers(keyword rawjson.Member) bool {
	switch keyword.Key {
	case "type":
		return rawjson.Plain(keyword.Value) != "object"
	case "additionalProperties":
		return keyword.Value.Kind() != 't'
	}
	return slices.Contains(wholeObjectKeywords, keyword.Key)
}

func clashesWithOwnKey(property rawjson.Member) bool {
	if !slices.Contains(failureTexts, property.Key) {
		return slices.Contains(otherOwnKeys, property.Key)
	}
	schema, _ := rawjson.ParseObject(property.Value) // anything else has no type
	takesAnyText := schema.Text("type") == "string" && len(schema.Without("type", "title", "description")) == 0
	return !takesAnyText
}

// followMoves points the references to parts that have moved into the first choice at their new place.
func followMoves(schema jsontext.Value, moved []jsontext.Pointer) jsontext.Value {
	return rawjson.Replace(schema, func(key string, token jsontext.Value) jsontext.Value {
		if key != "$ref" || token.Kind() != '"' {
			return nil
		}
		fragment, isLocal := strings.CutPrefix(rawjson.Plain(token), "#")
		target, err := url.PathUnescape(fragment)
		holdsTarget := func(part jsontext.Pointer) bool { return part.Contains(jsontext.Pointer(target)) }
		if !isLocal || err != nil || !slices.ContainsFunc(moved, holdsTarget) {
			return nil
		}
		return rawjson.String("#/anyOf/0" + fragment)
	})
}
