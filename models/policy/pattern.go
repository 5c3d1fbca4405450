package policy

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/behalf-gateway/behalf/models"
)

const (
	matchTimeout = 100 * time.Millisecond
	// matchAttempts is more than one because the timeout is by the clock, which a busy machine can use up alone.
	matchAttempts = 4
	// maxBacktracked bounds the text given to the backtracking engine, whose stack grows with it.
	maxBacktracked = 256 << 10
)

// compilePattern prefers Go's linear-time engine. Schemas made from JavaScript
// also use lookarounds, which need a backtracking engine and so a deadline.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	rewritten, err := fromJavaScript(pattern)
	if err != nil {
		return nil, err
	}
	if linear, err := regexp.Compile(rewritten); err == nil {
		return &linearPattern{linear, pattern}, nil
	}
	backtracking, err := regexp2.Compile(rewritten, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = matchTimeout
	return &boundedPattern{source: pattern, attempt: backtracking.MatchString}, nil
}

// CanMatch reports whether compilePattern takes a pattern. For most, it only has to parse them.
func CanMatch(pattern string) bool {
	if _, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		return true
	}
	_, err := compilePattern(pattern)
	return err == nil
}

// linearPattern is named in a refusal as its schema has it, and not as it was rewritten.
type linearPattern struct {
	*regexp.Regexp
	source string
}

func (p *linearPattern) String() string { return p.source }

// boundedPattern is a pattern that may give no answer.
type boundedPattern struct {
	source  string
	attempt func(string) (bool, error)
}

// unanswered says that it is not known whether a text matches.
type unanswered struct{ error }

func (p *boundedPattern) String() string { return p.source }

func (p *boundedPattern) match(text string) (bool, error) {
	if len(text) > maxBacktracked {
		return false, fmt.Errorf("is over %s, too long to be checked against its pattern", models.ByteSize(maxBacktracked))
	}
	for range matchAttempts {
		if matched, err := p.attempt(text); err == nil {
			return matched, nil
		}
	}
	return false, fmt.Errorf("could not be checked in time against the pattern %s", models.Clip(p.source, 200))
}

// MatchString is for the library, which has no way to be told of an error. validateWhole takes the panic.
func (p *boundedPattern) MatchString(text string) bool {
	matched, err := p.match(text)
	if err != nil {
		panic(unanswered{err})
	}
	return matched
}
