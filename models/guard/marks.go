package guard

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/guard/internal/connector"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// withMark adds what the gateway has to say of a tool's result, in each place that some caller reads alone: _meta for
// programs, a last text item, and any structuredContent, which is all that Claude Code and Codex give their models.
// A listed output schema has room for it.
func withMark(result rawjson.Object, key string, mark jsontext.Value) rawjson.Object {
	content, structured := rawjson.Elements(result.Get("content")), result.Get("structuredContent")
	isStructured := structured != nil && structured.Kind() != 'n'
	if isStructured && len(content) == 0 {
		content = append(content, connector.TextItem(string(structured))) // or the mark would be all that some read
	}
	content = append(content, connector.TextItem(rawjson.Plain(mark)))
	result = withMeta(result.With("content", rawjson.Array(content)), key, mark)
	if !isStructured {
		return result
	}
	members := WithObjectContent(result).Object("structuredContent")
	marked := append(rawjson.Object{{Key: key, Value: mark}}, members.Without(key)...)
	return result.With("structuredContent", marked.JSON())
}

// WithObjectContent puts structured content that is no object under "result", and drops a null.
func WithObjectContent(result rawjson.Object) rawjson.Object {
	switch structured := result.Get("structuredContent"); {
	case structured == nil || structured.Kind() == '{':
		return result
	case structured.Kind() == 'n':
		return result.Without("structuredContent")
	default:
		return result.With("structuredContent", rawjson.Object{{Key: "result", Value: structured}}.JSON())
	}
}

func withMeta(result rawjson.Object, key string, value jsontext.Value) rawjson.Object {
	return result.With("_meta", result.Object("_meta").With(key, value).JSON())
}
