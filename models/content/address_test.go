package content

import (
	"strings"
	"testing"
)

func TestSlugOf(t *testing.T) {
	for title, want := range map[string]string{
		"Hello, World!":           "hello-world",
		"Überblick für 2030":      "uberblick-fur-2030",
		"Große Straße":            "große-straße",
		"İstanbul":                "istanbul",
		"Новый тарифный план":     "новый-тарифный-план",
		"はじめてのガイド（第２版）":           "はじめてのガイド-第2版",
		"시작 안내":                   "시작-안내",
		"हिन्दी गाइड":             "हिन्दी-गाइड",
		"دليل البدء":              "دليل-البدء",
		"pri\u200bcing\u202e":     "pricing",
		"../a/b?c#d%2F_new":       "a-b-c-d-2f-new",
		"❤\ufe0f \u3164 !":        "page",
		strings.Repeat("я", 70):   strings.Repeat("я", 60),
		strings.Repeat("ab ", 30): strings.Repeat("ab-", 19) + "ab",
	} {
		if got := slugOf(title); got != want {
			t.Errorf("%q: got %q, want %q", title, got, want)
		}
	}
}
