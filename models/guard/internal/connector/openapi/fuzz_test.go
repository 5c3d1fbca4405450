package openapi

import (
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

const styled = `{"openapi":"3.1.0","paths":{"/a/{p}/{q}.x":{"post":{"parameters":[
	{"name":"p","in":"path"},{"name":"q","in":"path","style":"label","explode":true},{"name":"r","in":"query","style":"deepObject"},
	{"name":"s","in":"query","explode":true},{"name":"X-T","in":"header"},{"name":"u","in":"cookie"}],
	"requestBody":{"content":{"multipart/form-data":{"schema":{"$ref":"#/components/schemas/N"}}}}}}},
	"components":{"schemas":{"N":{"type":"object","properties":{"n":{"$ref":"#/components/schemas/N"}}}}}}`

func FuzzNoArgumentLeavesItsPlace(f *testing.F) {
	f.Add(`{"p":"a b","q":["c","d"],"r":{"k":"v"},"s":{"x":"&key=2"},"X-T":"t","u":"; v=w","body":{"n":{}}}`)
	f.Add(`{"p":"..","q":"%2e%2e/"}`)
	f.Add(`{"p":"?#/","q":{"/":"\\"},"s":{"key":"mine"},"X-T":"a\r\nb: c"}`)
	var d definition
	must(f, json.Unmarshal(load(f, styled, Options{})[0], &d))
	base := &url.URL{Scheme: "https", Host: "api.example", Path: "/v1", RawQuery: "key=1"}
	f.Fuzz(func(t *testing.T, text string) {
		arguments, err := rawjson.ParseObject([]byte(text))
		if err != nil || rawjson.Check([]byte(text)) != nil {
			return
		}
		r, err := d.Operation.build(base, nil, arguments)
		if err != nil {
			return
		}
		sent, err := url.Parse(r.url.String())
		must(t, err)
		path := sent.ResolveReference(sent).EscapedPath()
		if sent.Host != base.Host || sent.Fragment != "" || !strings.HasPrefix(path, "/v1/a/") || strings.Count(path, "/") != 4 || !reflect.DeepEqual(sent.Query()["key"], []string{"1"}) {
			t.Fatalf("%s goes to %s", text, sent)
		}
		if strings.ContainsAny(r.header.Get("X-T")+r.header.Get("Cookie"), "\r\n\x00") {
			t.Fatalf("%s writes the headers %q", text, r.header)
		}
	})
}
