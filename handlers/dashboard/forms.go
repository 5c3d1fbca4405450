package dashboard

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary cannot count on the system's zones

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/views"
)

const maxYearsAhead = 100

// formTime reads a datetime-local field, in the zone that the page's script sent along, or else in UTC.
func (v *Visit) formTime(field string) (time.Time, error) {
	zone, err := time.LoadLocation(v.FormValue(views.ZoneField))
	if err != nil {
		return time.Time{}, models.Invalid(field, "the server does not know your browser's time zone")
	}
	moment, err := time.ParseInLocation(views.LocalTimeLayout, v.FormValue(field), zone)
	if err != nil {
		return time.Time{}, models.Invalid(field, "enter a date and a time")
	}
	if moment.Format(views.LocalTimeLayout) != v.FormValue(field) {
		return time.Time{}, models.Invalid(field, "that time does not exist in %s, where the clocks skip it on that day: choose another", zone)
	}
	if moment.After(time.Now().AddDate(maxYearsAhead, 0, 0)) {
		return time.Time{}, models.Invalid(field, "the time is more than %d years ahead", maxYearsAhead)
	}
	return moment, nil
}

// paging is the part of a list that the address asks for.
func (v *Visit) paging() views.Paging {
	number, _ := strconv.Atoi(v.QueryParam("page")) // anything else is the first page
	return views.Paging{Path: v.Request().URL.Path, Query: v.QueryParams(), Number: min(max(number, 1), 1_000_000)}
}

// values is the form as it was sent.
func (v *Visit) values() url.Values {
	values, _ := v.FormParams() // the route table has parsed it
	return values
}

// retry shows a form again, as typed and with its fault marked, if err is one that the visitor can act on.
func (v *Visit) retry(err error, show func(views.Form) error) error {
	refusal, ok := errors.AsType[*models.Error](err)
	if !ok {
		return err
	}
	v.Response().Status = refusal.Code.Status()
	return show(views.Form{Values: v.values(), Field: refusal.Field, Problem: refusal.Message})
}

// formOf is a form filled from name, value pairs.
func formOf(pairs ...string) views.Form {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Add(pair[0], pair[1])
	}
	return views.Form{Values: values}
}

// matches reports whether any of the texts holds what was typed into the list's search box.
func (v *Visit) matches(texts ...string) bool {
	query := strings.ToLower(strings.TrimSpace(v.QueryParam("q")))
	return query == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), query) })
}

// allows reports whether the list's filter of this name is unset, or set to the value.
func (v *Visit) allows(filter, value string) bool {
	return cmp.Or(v.QueryParam(filter), value) == value
}

func only[T any](rows []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return !keep(row) })
}

func typed[T ~string](texts []string) []T {
	values := make([]T, len(texts))
	for i, text := range texts {
		values[i] = T(text)
	}
	return values
}
