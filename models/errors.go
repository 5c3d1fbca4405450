package models

import (
	"database/sql"
	"errors"
	"fmt"
	"net/http"
)

// Code classifies an Error for transports.
type Code string

// The codes of errors that are safe to show.
const (
	CodeInvalid   Code = "invalid"
	CodeNotFound  Code = "not_found"
	CodeForbidden Code = "forbidden"
	CodeConflict  Code = "conflict"
	CodeThrottled Code = "throttled"
	CodeSignedOut Code = "signed_out"
)

// Status is the HTTP status that stands for the code.
func (c Code) Status() int {
	switch c {
	case CodeSignedOut:
		return http.StatusUnauthorized
	case CodeForbidden:
		return http.StatusForbidden
	case CodeNotFound:
		return http.StatusNotFound
	case CodeConflict:
		return http.StatusConflict
	case CodeThrottled:
		return http.StatusTooManyRequests
	}
	return http.StatusUnprocessableEntity
}

// Error is a failure whose message may be shown to the person who caused it.
// Any other error is internal.
type Error struct {
	Code    Code
	Field   string // the input at fault, if there is one
	Message string
}

func (e *Error) Error() string { return e.Message }

// Invalid reports bad input in a field.
func Invalid(field, format string, args ...any) error {
	return &Error{Code: CodeInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// NotFound reports that something named does not exist.
func NotFound(format string, args ...any) error {
	return &Error{Code: CodeNotFound, Message: fmt.Sprintf(format, args...)}
}

// Forbidden reports that the actor may not do this.
func Forbidden(format string, args ...any) error {
	return &Error{Code: CodeForbidden, Message: fmt.Sprintf(format, args...)}
}

// Conflict reports that the stored state does not allow this.
func Conflict(format string, args ...any) error {
	return &Error{Code: CodeConflict, Message: fmt.Sprintf(format, args...)}
}

// About makes a refusal one about this field. Any other error stays as it is.
func About(field string, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: refusal.Code, Field: field, Message: refusal.Message}
	}
	return err
}

// HasCode reports whether err is an Error with the code.
func HasCode(err error, code Code) bool {
	coded, ok := errors.AsType[*Error](err)
	return ok && coded.Code == code
}

// OrNotFound turns a query's "no rows" into a NotFound error.
func OrNotFound(err error, format string, args ...any) error {
	if errors.Is(err, sql.ErrNoRows) {
		return NotFound(format, args...)
	}
	return err
}
