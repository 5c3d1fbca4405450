// Package yamldoc reads a file that holds one YAML document, and says in plain words why it cannot.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Parse returns the root of the only document in text.
func Parse(text []byte) (root *yaml.Node, err error) {
	if err := CheckValues(estimateValues(text), len(text)); err != nil {
		return nil, fmt.Errorf("the file is too dense to be read: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explain(text, err)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts here, and a file may hold only one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// slips are what copying and pasting leaves behind. The parser's own words name none of them, and often another line.
// Each is valid inside a text value, so it is only offered once parsing has failed.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("\\A\uFEFF?```"), "is a Markdown code fence: remove it, and the one at the end"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "is indented with a tab: use spaces"},
	{regexp.MustCompile(`(?m)^[ -]*([^\s:#]+:)?\x{A0}`), "has a no-break space: type a plain one"},
}

func explain(text []byte, err error) error {
	message := "not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			return fmt.Errorf("%s (line %d %s)", message, 1+bytes.Count(text[:at[0]], []byte("\n")), slip.advice)
		}
	}
	if strings.Contains(message, "did not find expected ','") {
		message += ` (inside [ ] or { }, a value with brackets, such as "${NAME}", needs its quotes)`
	}
	return errors.New(message)
}
