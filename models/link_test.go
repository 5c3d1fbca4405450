package models_test

import (
	"testing"

	"github.com/behalf-gateway/behalf/models"
)

func TestPathIn(t *testing.T) {
	for path, want := range map[string]string{
		"/":                     "/?in=acme",
		"/approvals":            "/approvals?in=acme",
		"/approvals?show=mine":  "/approvals?show=mine&in=acme",
		"/account#passkeys":     "/account?in=acme#passkeys",
		"/approvals/7k2m9qwx4h": "/approvals/7k2m9qwx4h",
		"/audit/7k2m9qwx4h":     "/audit/7k2m9qwx4h",
		"/site/acme":            "/site/acme",
	} {
		if got := models.PathIn("acme", path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
