package provider

import (
	"regexp"
	"slices"
)

// adaptations answer the refusals for which no request suits all providers: what one needs, another refuses.
// They go by the provider's words and not its address, so that they also work behind a proxy.
var adaptations = []struct {
	complaint *regexp.Regexp
	// apply reports whether it changed the request.
	apply func(*request) bool
}{
	{regexp.MustCompile(`(?i)missing a .?thought.?signature`), (*request).signUnsignedCalls},
	{regexp.MustCompile(`(?i)(corrupted|invalid) thought.?signature|signature is not valid`), (*request).signAllCalls},
	{regexp.MustCompile(`reasoning_content.* (must be passed|is missing)`), (*request).addThoughts},
	{regexp.MustCompile(`should be non-empty for OBJECT type`), (*request).describeOpenObjectsAsText},
}

// adaptTo reports whether the request has changed in answer to a refusal. Each adaptation is tried once.
func (r *request) adaptTo(complaint string) bool {
	for i, adaptation := range adaptations {
		if !slices.Contains(r.adapted, i) && adaptation.complaint.MatchString(complaint) {
			r.adapted = append(r.adapted, i)
			return adaptation.apply(r)
		}
	}
	return false
}

// standInSignature is the value that Google gives for a call that Gemini did not make.
const standInSignature Reasoning = `{"extra_content":{"google":` +
	`{"thought_signature":"skip_thought_signature_validator"}}}`

// signUnsignedCalls signs the first call of a message, as Gemini does.
func (r *request) signUnsignedCalls() (changed bool) {
	for _, message := range r.history {
		if len(message.Calls) > 0 && message.Calls[0].Reasoning == "" {
			message.Calls[0].Reasoning = standInSignature
			changed = true
		}
	}
	return changed
}

// signAllCalls is for signatures that no longer hold, as when a model's alias has moved on.
func (r *request) signAllCalls() (changed bool) {
	for i, message := range r.history {
		changed = changed || message.Reasoning != ""
		r.history[i].Reasoning = ""
		for j := range message.Calls {
			message.Calls[j].Reasoning = ""
		}
	}
	return r.signUnsignedCalls() || changed
}

// addThoughts is for DeepSeek, which wants the field on every message of a model's, and takes it empty.
func (r *request) addThoughts() (changed bool) {
	for i, message := range r.history {
		if fields := message.Reasoning.fields(); message.Role == Assistant && fields.Get(thoughtField) == nil {
			r.history[i].Reasoning = reasoningOf(fields.With(thoughtField, []byte(`""`)))
			changed = true
		}
	}
	return changed
}

func (r *request) describeOpenObjectsAsText() bool {
	r.openObjectsAsText = true
	return true
}
