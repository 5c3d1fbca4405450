// Package openapi turns the operations of a Swagger 2 or OpenAPI 3 document into MCP tools, and
// calls them. A tool's definition holds all that a call needs, so accepting it pins what is sent.
//
// It reads documents as plain trees, not through a typed model: that keeps numbers exact, and
// keeps a flaw in one operation from sinking the others.
package openapi

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models/httpargs"
	"github.com/behalf-gateway/behalf/models/rawjson"
)

const (
	maxOperations  = 50_000
	maxSchemaBytes = 1 << 20
	maxSubschemas  = 5000
	maxImportWork  = 128 << 20 // roughly, bytes written and nodes visited
)

// Options picks the operations to offer. All matching ignores case.
type Options struct {
	// Tags, if any, keeps the operations that have one of them.
	Tags []string
	// Search, if set, keeps the operations whose name, path or summary holds it.
	Search string
	// Blocked names parameters that are left out of every tool and never sent.
	Blocked []string
}

type definition struct {
	Name        string         `json:"name"`
	Title       string         `json:"title,omitempty"`
	Description string         `json:"description,omitempty"`
	InputSchema jsontext.Value `json:"inputSchema,omitzero"`
	Annotations jsontext.Value `json:"annotations,omitzero"`
	Tags        []string       `json:"behalf/tags"`
	Operation   *operation     `json:"behalf/operation,omitzero"`
	Problem     string         `json:"behalf/problem,omitempty"`
}

// source is an operation as the document has it.
type source struct {
	name, method, path string
	item, node         *node
	problem            error
}

type importer struct {
	root    *node
	swagger bool
	modern  bool // 3.1 or later, whose schemas are JSON Schema already
	since32 bool
	blocked []string // as canonical names
	defs    map[string]*converted
	weights map[*node]int
	work    int
}

// Import returns an MCP tool definition for each chosen operation. One that cannot be a tool has
// only its name, its tags and "behalf/problem".
func Import(document []byte, o Options) ([]jsontext.Value, error) {
	im, sources, err := open(document, o.Blocked)
	if err != nil {
		return nil, err
	}
	var definitions []jsontext.Value
	for _, s := range sources {
		if !o.picks(s) {
			continue
		}
		d, err := im.define(s)
		if err != nil {
			d = definition{Problem: err.Error()}
		}
		d.Name, d.Tags = s.name, s.node.texts("tags")
		encoded := rawjson.Must(d)
		if im.spend(len(encoded)) != nil {
			return nil, errTooMuchWork
		}
		definitions = append(definitions, encoded)
	}
	return definitions, nil
}

// Check refuses a document from which no choice of operations could be imported.
func Check(document []byte) error {
	_, _, err := open(document, nil)
	return err
}

func open(document []byte, blocked []string) (*importer, []source, error) {
	im, err := newImporter(document, blocked)
	if err != nil {
		return nil, nil, err
	}
	sources := im.sources()
	if len(sources) == 0 {
		return nil, nil, errors.New(`the document has no operations under "paths"`)
	}
	if len(sources) > maxOperations {
		return nil, nil, fmt.Errorf("the document has more than %d operations", maxOperations)
	}
	return im, sources, nil
}

var errTooMuchWork = errors.New("the document's schemas expand too far: pick fewer operations, by tag or search")

func (im *importer) spend(work int) error {
	if im.work += work; im.work > maxImportWork {
		return errTooMuchWork
	}
	return nil
}

var knownVersion = regexp.MustCompile(`^(2(\.0)*|3(\.[012](\..*)?)?)$`)

func newImporter(document []byte, blocked []string) (*importer, error) {
	if isHTML(document) {
		return nil, errors.New("this is a web page, not an OpenAPI document: give the JSON or YAML file that it shows")
	}
	root, err := parse(document)
	if err != nil {
		return nil, err
	}
	version, paths := cmp.Or(root.str("openapi"), root.str("swagger")), root.get("paths")
	switch {
	case version == "":
		return nil, errors.New(`this is not an OpenAPI document: it has no "openapi" or "swagger" version at the top`)
	case !knownVersion.MatchString(version):
		return nil, fmt.Errorf("the document's version is %.20q: only Swagger 2 and OpenAPI 3.0 to 3.2 are read", version)
	case root.flaw() != nil:
		return nil, root.flaw()
	case paths != nil:
		if paths, err = root.resolve(paths); err != nil {
			return nil, fmt.Errorf(`"paths" cannot be read: %w`, err)
		}
		root.set("paths", paths)
	}
	im := &importer{root: root, swagger: version[0] == '2', defs: map[string]*converted{}, weights: map[*node]int{}}
	im.since32 = strings.HasPrefix(version, "3.2")
	im.modern = im.since32 || strings.HasPrefix(version, "3.1")
	for _, name := range blocked {
		im.blocked = append(im.blocked, httpargs.Canonical(name))
	}
	slices.Sort(im.blocked)
	im.blocked = slices.Compact(im.blocked)
	return im, nil
}

func (im *importer) blocks(name string) bool { return httpargs.Names(im.blocked).Has(name) }

// sources names every operation before any is picked, so that a name does not depend on the options.
func (im *importer) sources() []source {
	var sources []source
	paths := im.root.get("paths")
	for _, path := range paths.names() {
		if strings.HasPrefix(path, "x-") || paths.get(path).is('n') {
			continue
		}
		item, err := im.root.resolve(paths.get(path))
		if item == nil {
			sources = append(sources, source{name: nameFor("path", path), path: path, problem: fmt.Errorf("the path %.200q: %w", path, err)})
		}
		for _, s := range im.methodsOf(item) {
			name := cmp.Or(strings.TrimSpace(s.node.str("operationId")), nameFor(strings.ToLower(s.method), path))
			sources = append(sources, source{name, s.method, path, item, s.node, cmp.Or(err, s.problem)})
		}
		if len(sources) > maxOperations {
			return sources // many paths may share one item, with any number of methods
		}
	}
	uses := map[string]int{}
	for _, s := range sources {
		uses[rawjson.Fold(s.name)]++
	}
	// No twin keeps the plain name, or reordering the document would hand it to another operation.
	for i, s := range sources {
		if uses[rawjson.Fold(s.name)] > 1 {
			name := s.name + "_" + shortHash(s.method+" "+s.path)
			for uses[rawjson.Fold(name)] > 0 {
				name += "_"
			}
			sources[i].name, uses[rawjson.Fold(name)] = name, 1
		}
	}
	return sources
}

var notWord = regexp.MustCompile(`[^A-Za-z0-9]+`)

func nameFor(method, path string) string {
	return strings.Trim(notWord.ReplaceAllString(method+"_"+strings.ReplaceAll(path, "{", "_by_"), "_"), "_")
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}

func (o Options) picks(s source) bool {
	tagged := len(o.Tags) == 0 || slices.ContainsFunc(s.node.texts("tags"), func(tag string) bool {
		return slices.ContainsFunc(o.Tags, func(wanted string) bool { return strings.EqualFold(tag, wanted) })
	})
	return tagged && strings.Contains(rawjson.Fold(s.name+"\n"+s.path+"\n"+s.node.str("summary")), rawjson.Fold(o.Search))
}

func (im *importer) define(s source) (definition, error) {
	if s.problem != nil {
		return definition{}, s.problem
	}
	var err error
	if s.node, err = im.root.resolve(s.node); err != nil {
		return definition{}, err
	}
	op, schema, err := im.operation(s)
	if err != nil {
		return definition{}, err
	}
	route := s.method + " " + s.path
	summary := strings.TrimSpace(cmp.Or(s.node.str("summary"), s.item.str("summary")))
	details := strings.TrimSpace(cmp.Or(s.node.str("description"), s.item.str("description")))
	description := cmp.Or(strings.TrimSpace(strings.Join(slices.Compact([]string{summary, details}), "\n\n")), route)
	if s.node.isTrue("deprecated") {
		description = "Deprecated. " + description
	}
	return definition{Title: cmp.Or(summary, route), Description: description, InputSchema: schema, Annotations: hintsFor(s.method), Operation: op}, nil
}
