package mcpconfig

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
	"github.com/behalf-gateway/behalf/models/secrets"
)

const (
	// maxNeeds and maxFilled bound what one entry's references can cost.
	maxNeeds  = 200
	maxFilled = 1 << 20

	inBraces = `\$\{(?:[^{}]|\$\{[^{}]*\})+\}` // a default may itself be a variable
)

var (
	references = map[dialect]*regexp.Regexp{
		braces:   regexp.MustCompile(inBraces),
		gemini:   regexp.MustCompile(inBraces + `|\$[A-Za-z_]\w*`),
		opencode: regexp.MustCompile(`\$?\{(?:env|file):[^}]+\}`),
	}
	variableName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	// onlyVariable is $NAME where nobody means it as text, though the config does not show that it is Gemini CLI's.
	onlyVariable = regexp.MustCompile(`^((?i:bearer|basic|token) )?\$([A-Z]{2,}|[A-Z][A-Z0-9]*_[A-Z0-9_]+)(/[^$]*)?$`)
)

// expand fills in a value's references. One that has no value stays as it is written.
func (r *reader) expand(text string) string {
	pattern := references[r.section.dialect]
	if r.section.dialect == braces && onlyVariable.MatchString(text) {
		pattern = references[gemini]
	}
	if pattern == nil {
		return text
	}
	return r.replace(pattern, text)
}

func (r *reader) replace(pattern *regexp.Regexp, text string) string {
	return pattern.ReplaceAllStringFunc(text, func(written string) string {
		if r.filled > maxFilled {
			r.fail("its variables come to more than a megabyte")
			return written
		}
		value, found := r.resolve(written)
		if !found {
			return written
		}
		r.filled += len(value)
		return value
	})
}

func (r *reader) resolve(written string) (string, bool) {
	inner, isBraced := strings.CutPrefix(strings.TrimPrefix(written, "$"), "{")
	if !isBraced {
		return r.bareVariable(inner)
	}
	inner, fallback, hasFallback := strings.Cut(strings.TrimSuffix(inner, "}"), ":-")
	kind, name, hasKind := strings.Cut(inner, ":")
	switch {
	case hasKind && kind == "input":
		return r.input(name)
	case hasKind && kind == "file":
		text, found := r.need(Need{Reference: Reference{File, name}})
		return r.secret(strings.TrimSpace(text)), found
	case hasKind && kind == "env":
		inner = name
	case hasKind && slices.Contains([]string{"command", "config", ProjectFolder}, kind):
		return r.need(Need{Reference: Reference{Input, inner}}) // only VS Code knows it
	case slices.Contains([]string{ProjectFolder, "workspaceRoot", "CLAUDE_PROJECT_DIR"}, inner):
		return r.projectFolder()
	case inner == "workspaceFolderBasename":
		folder, found := r.projectFolder()
		return filepath.Base(folder), found
	case inner == HomeFolder:
		return r.need(Need{Reference: Reference{Folder, HomeFolder}})
	case inner == "pathSeparator" || inner == "/":
		return string(filepath.Separator), true
	}
	if !variableName.MatchString(inner) {
		return "", false // a shell's own form, or part of a password
	}
	value, found := r.variable(inner, hasFallback)
	if hasFallback && value == "" {
		return r.replace(references[braces], fallback), true
	}
	return value, found
}

// bareVariable reads $NAME. Gemini CLI leaves one that is not set, so a lower-case one may be part of a password.
func (r *reader) bareVariable(name string) (string, bool) {
	if name != strings.ToUpper(name) {
		if _, isSet := r.source.Lookup(Reference{Variable, name}); !isSet {
			return "", false
		}
	}
	return r.variable(name, false)
}

// variable prefers the entry's own, which is where mcp-remote and a shell would find it.
func (r *reader) variable(name string, isOptional bool) (value string, found bool) {
	if written, isOwn := r.ownEnv[name]; isOwn {
		value, found = r.expandOwn(written), true
	} else if value, found = r.fromFile[name]; !found {
		value, found = r.need(Need{Reference: Reference{Variable, name}, Optional: isOptional})
	}
	for _, finding := range (secrets.Finder{}).Value(name, value) {
		if finding.Certain {
			r.secret(finding.Text)
		}
	}
	return value, found
}

// expandOwn fills in one of the entry's variables. In it, a name never means another of them, or itself.
func (r *reader) expandOwn(written string) string {
	own := r.ownEnv
	r.ownEnv = nil
	defer func() { r.ownEnv = own }()
	return r.expand(written)
}

// optionalVariable is one that Codex passes on only if it is set.
func (r *reader) optionalVariable(name string) (string, bool) {
	value, _ := r.need(Need{Reference: Reference{Variable, name}, Optional: true})
	if value == "" {
		r.note("It goes without the variable %s, which has no value.", shown(name))
	}
	return value, value != ""
}

func (r *reader) input(id string) (string, bool) {
	var declared rawjson.Object
	for _, element := range rawjson.Elements(r.section.inputs) {
		if input := members(element); input.Text("id") == id {
			declared = input
		}
	}
	fallback := declared.Text("default")
	need := Need{Reference: Reference{Input, id}, Description: declared.Text("description"), Optional: fallback != ""}
	value, found := r.need(need)
	if !found {
		value = fallback
	}
	if declared.IsTrue("password") {
		r.secret(value)
	}
	return value, found || need.Optional
}

// need looks a value up, and records that the entry uses it.
func (r *reader) need(need Need) (string, bool) {
	if len(r.Needs) >= maxNeeds {
		r.fail("it refers to more than %d values", maxNeeds)
		return "", false
	}
	value, found := r.source.Lookup(need.Reference)
	need.Given = found
	r.Needs = withNeed(r.Needs, need)
	return value, found
}

func (r *reader) secret(value string) string {
	if value != "" && !slices.Contains(r.Secrets, value) {
		r.Secrets = append(r.Secrets, value)
	}
	return value
}
