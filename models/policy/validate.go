package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

// The library validates a decoded tree, and keeps every fault of every alternative: both can be hundreds of times
// the size of the text. So the library compiles a schema and judges single values, and the walk from a value to its
// parts is made here, over the text. It stops at the last fault that is reported, or when its work is used up.

const (
	// maxWholeValues bounds the arguments that are left to the library.
	maxWholeValues = 10_000

	// Work is counted, not timed, so that a busy machine gives the same answer. These are rough prices.
	workAllowed        = 2 * time.Second
	workAllowedPerByte = 2 * time.Microsecond
	workOfSchema       = 500 * time.Nanosecond
	workOfByte         = 8 * time.Nanosecond
)

var (
	errTooMuchWork = errors.New("checking them against the schema takes too long: send fewer values, or nest them less deeply")
	errDynamic     = errors.New("the schema has a dynamic reference")
)

// validation is one check of one call's arguments.
type validation struct {
	schema *compiledSchema
	work   time.Duration // that is left
	path   []step
	faults faults
	// stopped is why there is no verdict. Once it is set, no result counts.
	stopped error
}

// step leads to a member by its key, or to an item by its index.
type step struct {
	key   string
	index int // -1 for a member
}

// visit is a value that schemas are being applied to.
type visit struct {
	value jsontext.Value
	// quiet asks only whether it fits.
	quiet bool
	// applying is the schemas that led here without moving to another value.
	applying []*jsonschema.Schema
	// evaluated is nil unless unevaluatedProperties or unevaluatedItems will ask.
	evaluated *positions
}

// positions is a set of an object's members or an array's items.
type positions []bool

func (p *positions) add(i int) {
	if p == nil {
		return
	}
	for len(*p) <= i {
		*p = append(*p, false)
	}
	(*p)[i] = true
}

func (p *positions) has(i int) bool { return i < len(*p) && (*p)[i] }

func (c *compiledSchema) newValidation(arguments jsontext.Value) *validation {
	return &validation{schema: c, work: workAllowed + time.Duration(len(arguments))*workAllowedPerByte}
}

func (c *compiledSchema) validate(arguments jsontext.Value) error {
	v := c.newValidation(arguments)
	fits := v.apply(c.validator, visit{value: arguments})
	switch {
	case errors.Is(v.stopped, errDynamic):
		return c.validateWhole(arguments)
	case len(v.faults) > 0:
		return v.faults
	case v.stopped != nil:
		return v.stopped
	case !fits:
		return errors.New("they do not fit the schema")
	}
	return nil
}

// validateWhole leaves all to the library, which alone can follow a dynamic reference.
func (c *compiledSchema) validateWhole(arguments jsontext.Value) (err error) {
	if rawjson.CountValues(arguments) > maxWholeValues {
		return fmt.Errorf("they hold more than the %d values that can be checked against this tool's schema", maxWholeValues)
	}
	defer func() {
		cause := recover()
		if unknown, ok := cause.(unanswered); ok {
			err = fmt.Errorf("a text %w", unknown.error)
		} else if cause != nil {
			panic(cause)
		}
	}()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
	if err != nil {
		return err
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](c.validator.Validate(value)); ok {
		return faults(nil).with(nil, invalid)
	}
	return nil
}

func (v *validation) location() []string {
	location := make([]string, len(v.path))
	for i, step := range v.path {
		location[i] = models.Clip(step.key, 100)
		if step.index >= 0 {
			location[i] = strconv.Itoa(step.index)
		}
	}
	return location
}

// wantsFaults reports whether it is worth going on after a fault.
func (v *validation) wantsFaults(at visit) bool {
	return !at.quiet && v.stopped == nil && len(v.faults) < maxReportedFaults
}

// fault notes why the value does not fit, and returns false.
func (v *validation) fault(at visit, cause jsonschema.ErrorKind) bool {
	if v.wantsFaults(at) {
		v.faults = v.faults.with(v.location(), &jsonschema.ValidationError{ErrorKind: cause})
	}
	return false
}

// refuse is fault in words that the library lacks.
func (v *validation) refuse(at visit, text string) bool {
	if v.wantsFaults(at) {
		v.faults = append(v.faults, fault{v.location(), text})
	}
	return false
}

// stop ends the check without a verdict, and returns false.
func (v *validation) stop(cause error) bool {
	if v.stopped == nil {
		v.stopped = cause
	}
	return false
}

// spend reports whether the check may go on.
func (v *validation) spend(work time.Duration) bool {
	v.work -= work
	if v.work < 0 {
		v.stop(errTooMuchWork)
	}
	return v.stopped == nil
}

// read pays for one pass over a value.
func (v *validation) read(value jsontext.Value) bool {
	return v.spend(time.Duration(len(value)) * workOfByte)
}

// apply reports whether the value fits the schema.
func (v *validation) apply(s *jsonschema.Schema, at visit) bool {
	switch {
	case !v.spend(workOfSchema):
		return false
	case s.Bool != nil:
		return *s.Bool || v.fault(at, &kind.FalseSchema{})
	case s.DynamicRef != nil || s.RecursiveRef != nil:
		return v.stop(errDynamic)
	case slices.Contains(at.applying, s):
		return v.refuse(at, "its schema refers to itself without end")
	case !v.assert(s, at):
		return false
	}
	at.applying = append(at.applying, s)
	if s.Ref != nil && s.DraftVersion < 2019 {
		return v.apply(s.Ref, at)
	}
	outer := at.evaluated
	if outer != nil || s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil {
		at.evaluated = new(positions)
	}
	fits := true
	for part := range parts {
		fits = v.applyPart(part, s, at) && fits
		if !fits && !v.wantsFaults(at) {
			return false
		}
	}
	if fits && outer != nil {
		for i, evaluated := range *at.evaluated {
			if evaluated {
				outer.add(i)
			}
		}
	}
	return fits
}

// part is a group of a schema's keywords. They are applied in this order.
type part int

const (
	partRef part = iota
	partContents
	partAllOf
	partAnyOf
	partOneOf
	partNot
	partIf
	partUnevaluated
	parts
)

func (v *validation) applyPart(part part, s *jsonschema.Schema, at visit) bool {
	switch part {
	case partRef:
		return s.Ref == nil || v.apply(s.Ref, at)
	case partContents:
		return v.contents(s, at)
	case partAllOf:
		return v.allOf(s.AllOf, at)
	case partAnyOf:
		return len(s.AnyOf) == 0 || v.anyOf(s.AnyOf, at)
	case partOneOf:
		return len(s.OneOf) == 0 || v.oneOf(s.OneOf, at)
	case partNot:
		return s.Not == nil || !v.apply(s.Not, visit{value: at.value, quiet: true, applying: at.applying}) || v.fault(at, &kind.Not{})
	case partIf:
		return s.If == nil || v.ifThenElse(s, at)
	default:
		return v.unevaluated(s, at)
	}
}

func (v *validation) try(s *jsonschema.Schema, at visit) bool {
	at.quiet = true
	return v.apply(s, at)
}

func (v *validation) allOf(schemas []*jsonschema.Schema, at visit) bool {
	fits := true
	for _, s := range schemas {
		fits = v.apply(s, at) && fits
		if !fits && !v.wantsFaults(at) {
			break
		}
	}
	return fits
}

func (v *validation) anyOf(alternatives []*jsonschema.Schema, at visit) bool {
	fits := false
	for _, s := range alternatives {
		fits = v.try(s, at) || fits
		if fits && at.evaluated == nil {
			break
		}
	}
	return fits || v.noneFits(alternatives, at)
}

func (v *validation) oneOf(alternatives []*jsonschema.Schema, at visit) bool {
	var fitting []int
	for i, s := range alternatives {
		if v.try(s, at) {
			fitting = append(fitting, i)
		}
		if len(fitting) > 1 {
			return v.fault(at, &kind.OneOf{Subschemas: fitting})
		}
	}
	return len(fitting) == 1 || v.noneFits(alternatives, at)
}

// noneFits notes the faults of alternatives that are known to fail, and returns false.
func (v *validation) noneFits(alternatives []*jsonschema.Schema, at visit) bool {
	if v.wantsFaults(at) {
		v.allOf(alternatives, at)
	}
	return false
}

func (v *validation) ifThenElse(s *jsonschema.Schema, at visit) bool {
	next := s.Else
	if v.try(s.If, at) {
		next = s.Then
	}
	return next == nil || v.apply(next, at)
}
