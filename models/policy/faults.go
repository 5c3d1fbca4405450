package policy

import (
	"bytes"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const maxReportedFaults = 5

// fault is one way in which arguments do not fit a schema. Its text quotes no value.
type fault struct {
	location []string
	text     string
}

// faults is why arguments were refused.
type faults []fault

func (f faults) Error() string {
	parts := make([]string, len(f))
	for i, one := range f {
		parts[i] = one.text
		if len(one.location) > 0 {
			parts[i] = strings.Join(one.location, ".") + ": " + one.text
		}
		parts[i] = models.Clip(parts[i], 300)
	}
	return strings.Join(parts, "; ")
}

func (f faults) with(location []string, invalid *jsonschema.ValidationError) faults {
	for _, cause := range invalid.Causes {
		f = f.with(location, cause)
	}
	if len(invalid.Causes) > 0 || len(f) >= maxReportedFaults {
		return f
	}
	return append(f, fault{slices.Concat(location, invalid.InstanceLocation), wordFault(invalid.ErrorKind)})
}

var english = message.NewPrinter(language.English)

// wordFault replaces the library's words wherever they would quote the value.
func wordFault(cause jsonschema.ErrorKind) string {
	switch cause := cause.(type) {
	case *kind.Pattern:
		return "does not match the pattern " + cause.Want
	case *kind.Format:
		return "is not a valid " + cause.Want
	case *kind.Minimum:
		return "must be at least " + decimal(cause.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(cause.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(cause.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(cause.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(cause.Want)
	}
	return cause.LocalizedString(english)
}

func decimal(number *big.Rat) string {
	if number.IsInt() {
		return number.RatString()
	}
	rounded, _ := number.Float64()
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}

var itemIndex = regexp.MustCompile(`^\d{1,7}$`)

// forTrace words an error of Check for people who may not see payloads. Below the top level, a key that the schema
// does not name may be data, such as an address in a map, and becomes "*".
func (s *Schema) forTrace(err error) string {
	found, isFaults := errors.AsType[faults](err)
	if !isFaults {
		return err.Error()
	}
	shown := make(faults, len(found))
	for i, one := range found {
		shown[i] = fault{slices.Clone(one.location), one.text}
		for depth, key := range one.location {
			if depth > 0 && !itemIndex.MatchString(key) && !bytes.Contains(s.JSON, rawjson.String(key)) {
				shown[i].location[depth] = "*"
			}
		}
	}
	return shown.Error()
}

// nameForTrace lists arguments. A key that the schema does not name may be data, and becomes "*".
func (s *Schema) nameForTrace(arguments []string) string {
	var names []string
	for _, name := range arguments[:min(len(arguments), maxNamedKeys)] {
		if !bytes.Contains(s.JSON, rawjson.String(name)) {
			name = "*"
		}
		names = append(names, quoted(name))
	}
	if others := len(arguments) - len(names); others > 0 {
		return strings.Join(names, ", ") + " and " + strconv.Itoa(others) + " more"
	}
	return strings.Join(names, ", ")
}
