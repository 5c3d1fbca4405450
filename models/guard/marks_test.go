package guard

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func TestAMarkHidesNothingOfTheResult(t *testing.T) {
	const text, mark = `{"type":"text","text":"done"}`, `{"type":"text","text":"once"}`
	for name, test := range map[string]struct{ result, content, structured string }{
		"text":      {`{"content":[` + text + `]}`, text + "," + mark, ""},
		"both":      {`{"content":[` + text + `],"structuredContent":{"n":1}}`, text + "," + mark, `{"key":"once","n":1}`},
		"null":      {`{"content":[` + text + `],"structuredContent":null}`, text + "," + mark, "null"},
		"no text":   {`{"structuredContent":[1]}`, `{"type":"text","text":"[1]"},` + mark, `{"key":"once","result":[1]}`},
		"a forgery": {`{"content":[` + text + `],"structuredContent":{"key":1}}`, text + "," + mark, `{"key":"once"}`},
	} {
		result, err := rawjson.ParseObject(jsontext.Value(test.result))
		if err != nil {
			t.Fatal(err)
		}
		marked := withMark(result, "key", rawjson.String("once"))
		if string(marked.Get("content")) != "["+test.content+"]" || marked.Object("_meta").Text("key") != "once" ||
			string(marked.Get("structuredContent")) != test.structured {
			t.Errorf("%s: %s", name, marked.JSON())
		}
	}
}
