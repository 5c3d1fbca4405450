package views

import (
	"context"
	"net/http"
	"strings"

	"github.com/a-h/templ"
)

// Send renders a page whole before any of it is sent, so that a failure can still be shown as one.
func Send(ctx context.Context, w http.ResponseWriter, status int, page templ.Component) error {
	buffer := templ.GetBuffer()
	defer templ.ReleaseBuffer(buffer)
	if err := page.Render(ctx, buffer); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=UTF-8")
	w.WriteHeader(status)
	_, err := w.Write(buffer.Bytes())
	return err
}

// LetFormsLeave is for a page whose form ends at another site. Browsers hold form-action against every redirect that follows.
func LetFormsLeave(header http.Header) {
	header.Set("Content-Security-Policy", strings.Replace(header.Get("Content-Security-Policy"), "form-action 'self'; ", "", 1))
}
