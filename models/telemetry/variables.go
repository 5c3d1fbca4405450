package telemetry

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// variables reads values as OpenTelemetry's specification writes them, and collects what is wrong with them.
// The SDK would log a bad value and go on with its default.
type variables struct {
	getenv   func(string) string
	problems []error
}

// text is empty for a variable that is unset, which an empty one counts as.
func (v *variables) text(name string) string { return strings.TrimSpace(v.getenv(name)) }

// refuse notes a problem once, though both signals may read the variable.
func (v *variables) refuse(name, problem string) {
	err := fmt.Errorf("%s %s", name, problem)
	if !slices.ContainsFunc(v.problems, func(known error) bool { return known != nil && known.Error() == err.Error() }) {
		v.problems = append(v.problems, err)
	}
}

// choice returns one of the allowed values. The first is the default.
func (v *variables) choice(name string, allowed ...string) string {
	value := cmp.Or(strings.ToLower(v.text(name)), allowed[0])
	v.check(name, value, allowed)
	return value
}

// choices reads a list of the allowed values.
func (v *variables) choices(name string, allowed ...string) map[string]bool {
	named := map[string]bool{}
	for value := range strings.SplitSeq(strings.ToLower(v.text(name)), ",") {
		if value = strings.TrimSpace(value); value != "" {
			v.check(name, value, allowed)
			named[value] = true
		}
	}
	return named
}

func (v *variables) check(name, value string, allowed []string) {
	if !slices.Contains(allowed, value) {
		const problem = "is %q, which is not supported: use %s"
		v.refuse(name, fmt.Sprintf(problem, models.Clip(value, 40), strings.Join(allowed, " or ")))
	}
}

func (v *variables) number(name string, usual int) int {
	if v.text(name) == "" {
		return usual
	}
	number, err := strconv.ParseInt(v.text(name), 10, 32)
	if err != nil || number < 1 {
		v.refuse(name, "must be a whole number above 0, with no unit")
	}
	return int(number)
}

func (v *variables) milliseconds(name string, usual int) time.Duration {
	return time.Duration(v.number(name, usual)) * time.Millisecond
}

// pairs reads key=value,key=value with percent-encoded values. They may be secrets, so a problem quotes none.
func (v *variables) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for i, pair := range strings.Split(v.text(name), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || key == "" || err != nil {
			v.refuse(name, fmt.Sprintf("must be key=value pairs with percent-encoded values, and number %d is not", i+1))
			continue
		}
		pairs[key] = value
	}
	return pairs
}
