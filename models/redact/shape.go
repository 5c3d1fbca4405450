package redact

import "strings"

// shape describes an object of the protocol, or a list of them. Its keys stay. A nil shape is plain data.
type shape struct {
	members map[string]*shape
	// others is the shape of the members that are not listed.
	others *shape
}

var (
	// fixed is a word, a number or a list of them that a client acts on.
	fixed = new(shape)
	// byType is a member whose meaning depends on its object's type or mimeType.
	byType = new(shape)
	// metaShape is plain data, but for the keys that the protocol reserves.
	metaShape = new(shape)

	reservedMeta = keeping("taskId", nil)
	annotations  = keeping("audience priority lastModified", nil)
	icon         = keeping("mimeType sizes theme", nil)
	resource     = keeping("mimeType size", map[string]*shape{"blob": byType, "annotations": annotations, "icons": icon})
	// block is an item of content. In sampling, a tool's result holds one more level of them.
	block  = blockShape(blockShape(nil))
	schema = schemaShape()

	message = keeping("role", map[string]*shape{"content": block})
	tool    = keeping("name", map[string]*shape{
		"inputSchema": schema, "outputSchema": schema, "icons": icon,
		"annotations": keeping("", nil), "execution": keeping("taskSupport", nil),
	})
	paramsShape = keeping(
		"level mode elicitationId maxTokens temperature includeContext progressToken progress total",
		map[string]*shape{
			"messages": message, "requestedSchema": schema, "tools": tool,
			"toolChoice": keeping("mode", nil), "task": keeping("ttl", nil),
			"modelPreferences": keeping("costPriority speedPriority intelligencePriority",
				map[string]*shape{"hints": keeping("name", nil)}),
		})
	resultShape = keeping("isError resultType requestState ttlMs cacheScope", map[string]*shape{
		"content": block, "contents": resource, "resources": resource, "messages": message,
		"completion":    keeping("total hasMore", nil),
		"inputRequests": {others: keeping("method", map[string]*shape{"params": paramsShape})},
	})
)

// keeping returns the shape that has these fixed members, and the others.
func keeping(fixedKeys string, others map[string]*shape) *shape {
	members := map[string]*shape{"_meta": metaShape}
	for key := range strings.FieldsSeq(fixedKeys) {
		members[key] = fixed
	}
	for key, member := range others {
		members[key] = member
	}
	return &shape{members: members}
}

func blockShape(content *shape) *shape {
	return keeping("type mimeType size id toolUseId isError", map[string]*shape{
		"data": byType, "name": byType, "content": content,
		"resource": resource, "annotations": annotations, "icons": icon,
	})
}

// schemaShape leaves titles, descriptions, defaults and the choices of an enum to be redacted.
func schemaShape() *shape {
	s := keeping(`type format required pattern contentEncoding contentMediaType $schema $ref $id $anchor
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
		minItems maxItems minContains maxContains minProperties maxProperties`, nil)
	for key := range strings.FieldsSeq(`items prefixItems contains oneOf anyOf allOf not if then else
		additionalProperties unevaluatedProperties unevaluatedItems propertyNames`) {
		s.members[key] = s
	}
	for key := range strings.FieldsSeq("properties patternProperties dependentSchemas $defs definitions") {
		s.members[key] = &shape{others: s}
	}
	s.members["dependentRequired"] = &shape{others: fixed}
	return s
}

// member returns the shape of a member's value, and whether its key is the protocol's.
func (s *shape) member(key string) (of *shape, isStructure bool) {
	switch {
	case s == nil || s == fixed:
		return nil, false
	case s == metaShape && key == "progressToken":
		return fixed, true
	case s == metaShape && strings.HasPrefix(key, "io.modelcontextprotocol/"):
		return reservedMeta, true
	case s == metaShape:
		return nil, false
	}
	if of, listed := s.members[key]; listed {
		return of, true
	}
	return s.others, true
}
