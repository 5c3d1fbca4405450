package provider

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

func events(deltas ...string) string {
	var stream string
	for _, delta := range deltas {
		stream += `data: {"choices":[{"delta":` + delta + `}]}` + "\n\n"
	}
	return stream
}

const finish = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n"

func readStream(stream string) (Message, error) {
	r := &reply{byIndex: map[string]*callBuilder{}}
	err := r.read(strings.NewReader(stream), func() {})
	return r.message("a"), err
}

func TestReasoningIsJoinedAsItsProviderWantsItBack(t *testing.T) {
	const signed = `{"extra_content":{"google":{"thought_signature":"c2ln"}}}`
	for name, c := range map[string]struct{ stream, want string }{
		"DeepSeek": {
			events(`{"reasoning_content":"I "}`, `{"reasoning_content":"think"}`, `{"reasoning_content":null}`),
			`{"reasoning_content":"I think"}`,
		},
		"DeepSeek with no thought": {events(`{"reasoning_content":""}`), `{"reasoning_content":""}`},
		"Ollama":                   {events(`{"reasoning":"a"}`, `{"reasoning":"b"}`), `{"reasoning":"ab"}`},
		"Gemini":                   {events(`{"extra_content":{"google":{"thought":true}}}`, signed), signed},
		"OpenRouter": {
			events(
				`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"","text":"a"}]}`,
				`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]}`,
				`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"}]}`,
				`{"reasoning_details":[{"type":"reasoning.encrypted","data":"x"},{"type":"reasoning.encrypted","data":"y"}]}`,
			),
			`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s","text":"ab"},` +
				`{"type":"reasoning.encrypted","data":"x"},{"type":"reasoning.encrypted","data":"y"}]}`,
		},
		"fields that only an answer may have": {events(`{"channel":"final","annotations":[],"reasoning_details":[]}`), ""},
	} {
		if got, err := readStream(c.stream + finish); err != nil || string(got.Reasoning) != c.want {
			t.Errorf("%s: %s, %v", name, got.Reasoning, err)
		}
	}
}

func TestAStreamThatFailsSaysWhyAndWhetherToRetry(t *testing.T) {
	thought := `{"reasoning_content":"` + strings.Repeat("x", maxReply/2+1) + `"}`
	for _, c := range []struct {
		stream, want string
		mayPass      bool
	}{
		{"event: error\n" + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "Overloaded", true},
		{`data: {"error":{"code":502,"message":"Upstream"},"choices":[]}`, "Upstream", true},
		{`data: {"error":{"code":400,"message":"Tools are unavailable"}}`, "Tools are unavailable", false},
		{`data: {"choices":[{"error":{"message":"No credit"},"finish_reason":"error"}]}`, "No credit", false},
		{"[{\n  \"error\": {\n \"code\": 503,\n \"message\": \"Busy\"\n}\n}\n]", "Busy", true},
		{`error: {"code":400,"message":"Too long"}`, "Too long", false},
		{": waiting\n\n", "cut off", true},
		{`data: {"choices":[{"del`, "cut off", true},
		{"<!doctype html>\n<p>Welcome", "not a Chat Completions stream", false},
		{`{"choices":[{"message":{"content":"Whole"}}]}`, "not a Chat Completions stream", false},
		{events(thought, thought) + finish, "length limit", false},
	} {
		_, err := readStream(c.stream)
		if err == nil || !strings.Contains(err.Error(), c.want) || mayPass(err) != c.mayPass {
			t.Errorf("%.80s: %v, may pass: %v", c.stream, err, mayPass(err))
		}
	}
}

func TestAnErrorOfAnyShapeGivesItsMessage(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"message":"No.","type":"x"}}`:                "400: No.",
		`[{"error":{"code":400,"message":"No.","status":"X"}}]`: "400: No.",
		`{"error":"No."}`:                               "400: No.",
		`{"object":"error","message":"No."}`:            "400: No.",
		`{"errors":[{"message":"A"},{"message":"B"}]}`:  "400: A; B",
		`{"detail":"No."}`:                              "400: No.",
		`{"detail":[{"loc":["body","n"],"msg":"No."}]}`: "400: n: No.",
		`{"error":{"message":"Failed","metadata":{"raw":"{\"error\":{\"message\":\"No.\"}}"}}}`: "400: Failed: No.",
		"\"No.\"\n":                "400: No.",
		"no\nroute\x00\n":          "400: no route",
		"bad key the-key-12345678": "400: bad key [masked]",
		"<html>No.</html>":         "400 Bad Request",
		`{"code":7}`:               "400 Bad Request",
		"":                         "400 Bad Request",
	} {
		response := &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(body))}
		err := failureOf(refusalOf(response), "the-key-12345678")
		if got := strings.TrimRight(err.Error(), "\uFFFD"); got != "the model's provider answered "+want {
			t.Errorf("%s: %s", body, got)
		}
		if got := Unquoted(err); got != "the model's provider answered 400: …" {
			t.Errorf("%s, unquoted: %s", body, got)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(events(`{"reasoning_details":[{"type":"reasoning.text","text":"a"}],"content":[{"text":"b"}]}`,
		`{"tool_calls":[{"id":"a","function":{"name":"t","arguments":"{}"},"extra_content":{"g":1}}]}`) + finish)
	f.Fuzz(func(t *testing.T, stream string) {
		message, err := readStream(stream)
		if sent := messageJSON(message); err == nil && !sent.IsValid(rawjson.Lenient) {
			t.Fatalf("it would be sent back as %s", sent)
		}
	})
}
