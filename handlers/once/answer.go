package once

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/labstack/echo/v4"
)

// maxPage bounds a page that is kept. The largest that holds anything shown once, 500 invites, is well below it.
const maxPage = 1 << 20

// answer is what a form's first request got.
type answer struct {
	Status     int
	Header     http.Header
	Page       []byte
	ByStranger bool
	// HeldSecret is true of a page that was not kept for that reason.
	HeldSecret bool
	// SessionBefore and SessionAfter are the cookie's values. They differ if the form signed someone in or out.
	SessionBefore, SessionAfter string
	// Put is the text that the form put into the session, such as its message for the next page.
	Put map[string]string
}

func (a answer) isRefusal() bool {
	return a.Status >= http.StatusBadRequest && a.Status < http.StatusInternalServerError
}

func (a answer) encode() []byte {
	encoded, _ := json.Marshal(a) // it holds only text, numbers and bytes
	return encoded
}

// recording copies what is written to a response.
type recording struct {
	http.ResponseWriter
	forms   *Forms
	c       echo.Context
	before  map[string]string
	page    bytes.Buffer
	written int
}

func (f *Forms) record(c echo.Context) *recording {
	r := &recording{ResponseWriter: c.Response().Writer, forms: f, c: c, before: f.sessionText(c)}
	c.Response().Writer = r
	return r
}

// Write copies first, since the browser may have left.
func (r *recording) Write(data []byte) (int, error) {
	r.written += len(data)
	if r.written <= maxPage {
		r.page.Write(data)
	}
	return r.ResponseWriter.Write(data)
}

func (r *recording) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recording) finish() answer {
	response := r.c.Response()
	response.Writer = r.ResponseWriter
	session := r.forms.sessionCookie(r.c)
	result := answer{Header: response.Header(), SessionBefore: session, SessionAfter: session, Put: map[string]string{}}
	result.HeldSecret = r.c.Get(holdsSecretFlag) != nil
	if response.Committed && r.written <= maxPage && !result.HeldSecret {
		result.Status, result.Page = response.Status, r.page.Bytes()
	}
	for _, cookie := range (&http.Response{Header: result.Header}).Cookies() {
		if cookie.Name == r.forms.sessions.Cookie.Name {
			result.SessionAfter = cookie.Value
		}
	}
	for key, text := range r.forms.sessionText(r.c) {
		if text != r.before[key] {
			result.Put[key] = text
		}
	}
	return result
}

func (f *Forms) sessionCookie(c echo.Context) string {
	cookie, err := c.Cookie(f.sessions.Cookie.Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (f *Forms) sessionText(c echo.Context) map[string]string {
	ctx, texts := c.Request().Context(), map[string]string{}
	for _, key := range f.sessions.Keys(ctx) {
		texts[key] = f.sessions.GetString(ctx, key)
	}
	return texts
}
