package config

import (
	"cmp"
	"context"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/behalf-gateway/behalf/models"
)

// AccessLine is a level, written as one word or as {level: edit, until: TIME, then: view}.
type AccessLine struct {
	Level models.Level `yaml:"level"`
	Until End          `yaml:"until"`
	Then  models.Level `yaml:"then,omitempty"`
}

// RoleTerm is a role's name, or {role: admin, until: TIME}.
type RoleTerm struct {
	Role  string `yaml:"role"`
	Until End    `yaml:"until"`
}

// End is a time as it was written, or empty for no end.
type End string

const noLevel = "none"

// UnmarshalYAML reads either form.
func (l *AccessLine) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&l.Level)
	}
	type longForm AccessLine
	return decodeTimed(node, (*longForm)(l), &l.Until)
}

// UnmarshalYAML reads either form.
func (t *RoleTerm) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&t.Role)
	}
	type longForm RoleTerm
	return decodeTimed(node, (*longForm)(t), &t.Until)
}

// decodeTimed refuses an until that is there and empty, as an unset variable leaves it.
func decodeTimed[T any](node *yaml.Node, into *T, end *End) error {
	var keys map[string]yaml.Node
	if err := node.Decode(&keys); err != nil {
		return err
	}
	if err := node.Decode(into); err != nil {
		return err
	}
	if _, hasKey := keys["until"]; hasKey && *end == "" {
		return atLine(node.Line, "until has no value: write a time such as 2030-01-15T18:00:00Z, or remove the key for no end")
	}
	return nil
}

// MarshalYAML writes the shorter form.
func (l AccessLine) MarshalYAML() (any, error) {
	if l.Until == "" {
		return l.Level, nil
	}
	type longForm AccessLine
	node := new(yaml.Node)
	err := node.Encode(longForm(l))
	node.Style = yaml.FlowStyle
	return node, err
}

// MarshalYAML writes the shorter form.
func (t RoleTerm) MarshalYAML() (any, error) {
	if t.Until == "" {
		return t.Role, nil
	}
	type longForm RoleTerm
	return longForm(t), nil
}

func endOf(end time.Time) End {
	if end.IsZero() {
		return ""
	}
	return End(models.FormatEnd(end))
}

func (e End) parse(field string) (time.Time, error) {
	if e == "" {
		return time.Time{}, nil
	}
	return models.ParseEnd(field, string(e))
}

// access leaves the list as it is if the file has none.
func (a application) access(ctx context.Context, connection *models.Connection, written map[string]AccessLine) (err error) {
	if written == nil {
		return nil
	}
	lines := make(map[string]models.AccessLine, len(written))
	for subject, given := range written {
		line := models.AccessLine{Level: given.Level}
		if line.Until, err = given.Until.parse(models.AccessField + "/" + subject); err != nil {
			return err
		}
		if given.Then == noLevel {
			line.Then = new(models.LevelNone)
		} else if given.Then != "" {
			line.Then = &given.Then
		}
		lines[subject] = line
	}
	return a.change.SetAccess(ctx, connection, lines)
}

func describeAccess(list models.AccessList) map[string]AccessLine {
	written := map[string]AccessLine{}
	for subject, line := range list.Lines() {
		entry := AccessLine{Level: line.Level, Until: endOf(line.Until)}
		if !line.Until.IsZero() {
			entry.Then = cmp.Or(line.Lasting(), noLevel)
		}
		written[subject] = entry
	}
	return written
}

func roleTerms(written []RoleTerm) (terms []models.RoleTerm, err error) {
	terms = make([]models.RoleTerm, len(written))
	for i, given := range written {
		terms[i].Role = given.Role
		if terms[i].Until, err = given.Until.parse("roles"); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

func describeMember(member *models.Member) Member {
	entry := Member{Email: member.User.Email, Lapsed: member.HasLapsed()}
	for _, term := range member.Terms() {
		entry.Roles = append(entry.Roles, RoleTerm{term.Role, endOf(term.Until)})
	}
	return entry
}
