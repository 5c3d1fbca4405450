package mcpconfig

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	// MaxBytes is the size of the largest config. Claude Code keeps its history in the same file.
	MaxBytes = 32 << 20
	// maxBrackets bounds how deep the parsers can recurse.
	maxBrackets = 200_000
)

// Field is the field that an error about the whole config names.
const Field = "config"

func invalid(format string, args ...any) error { return models.Invalid(Field, format, args...) }

func decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	return text, err
}

var (
	// fenced is a config as it is copied from a page or a chat. Its lines keep their numbers.
	fenced       = regexp.MustCompile("(?s)^(\\s*)```\\w*(\\s.*)```\\s*$")
	startsAsJSON = regexp.MustCompile(`^\s*(\{|//|/\*|\[\s*[\]{])`)
	// startsAsMember is how a server's README often shows its entry: without the braces around it.
	startsAsMember = regexp.MustCompile(`^\s*"[^"\n]*"\s*:`)
)

// parse returns the config's top level. That of a TOML file is turned into JSON.
func parse(data []byte) (rawjson.Object, error) {
	if len(data) > MaxBytes {
		return nil, invalid("the config is larger than the limit of %s", models.ByteSize(MaxBytes))
	}
	text, err := decode(data)
	if err != nil {
		return nil, invalid("the config is not UTF-8 text: save it as UTF-8")
	}
	text = fenced.ReplaceAll(text, []byte("$1$2"))
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, invalid("the config is empty")
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets:
		return nil, invalid("the config has more than %d lists and objects: import only its servers", maxBrackets)
	case startsAsJSON.Match(text):
		return parseJSON(text)
	case startsAsMember.Match(text):
		return parseJSON(fmt.Appendf(nil, "{%s\n}", text))
	}
	return parseTOML(text)
}

func parseJSON(text []byte) (rawjson.Object, error) {
	// A comment on the last line needs its line break.
	standard, err := hujson.Standardize(append(bytes.Clone(text), '\n'))
	if err != nil {
		problem := strings.TrimPrefix(err.Error(), "hujson: ")
		if place, _, quotes := strings.Cut(problem, "invalid literal"); quotes {
			problem = place + `a value lacks its double quotes, or has a line break or a single \ in it`
		}
		return nil, invalid("the config is not valid JSON: %s%s", problem, slipIn(text))
	}
	root, err := rawjson.ParseObject(bytes.TrimSpace(standard))
	if err != nil {
		return nil, invalid("the config cannot be read: %s", err)
	}
	return root, nil
}

func parseTOML(text []byte) (rawjson.Object, error) {
	var file struct {
		Servers map[string]any `toml:"mcp_servers" json:"mcp_servers"`
	}
	if err := toml.Unmarshal(text, &file); err != nil {
		// The parser's own words may quote a value.
		place := "a key or a table is given twice"
		if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := fault.Position()
			place = fmt.Sprintf("see line %d, column %d", line, column)
		}
		return nil, invalid("the config is neither a JSON object nor valid TOML: %s%s", place, slipIn(text))
	}
	converted, err := json.Marshal(file, json.Deterministic(true))
	if err != nil {
		return nil, invalid("mcp_servers holds a number that is not finite")
	}
	return rawjson.ParseObject(converted)
}

// slips are what copying from a page or a chat leaves behind. Each is valid inside a value, so it is only offered
// once parsing has failed.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^\\s*```"), "is a Markdown code fence: remove it"},
	{regexp.MustCompile(`[“”]`), "has curly quotes: type straight ones"},
	{regexp.MustCompile(`\x{A0}`), "has a no-break space: type a plain one"},
	{regexp.MustCompile(`[\x{200B}\x{FEFF}]`), "has an invisible character: type the line again"},
}

func slipIn(text []byte) string {
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(text); at != nil {
			return fmt.Sprintf(" (line %d %s)", 1+bytes.Count(text[:at[1]], []byte("\n")), slip.advice)
		}
	}
	return ""
}
