package policy

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// ReplaceViews passes each ui:// URI by which a tool's definition names its MCP App through replace.
func ReplaceViews(tool jsontext.Value, replace func(uri string) string) jsontext.Value {
	members, _ := rawjson.ParseObject(tool) // anything else has no _meta
	meta := members.Get("_meta")
	if meta == nil {
		return tool
	}
	return members.With("_meta", rawjson.Replace(meta, func(key string, token jsontext.Value) jsontext.Value {
		namesView := key == "resourceUri" || key == "ui/resourceUri" || key == "openai/outputTemplate"
		if uri := rawjson.Plain(token); namesView && strings.HasPrefix(uri, "ui://") {
			return rawjson.String(replace(uri))
		}
		return nil
	})).JSON()
}
