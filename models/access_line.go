package models

import (
	"strings"
	"time"
)

// AccessLine is what a list says of one subject. What requests gave is no part of it.
type AccessLine struct {
	Level Level
	Until time.Time // zero for no end
	// Then is what the subject has after Until. If it is nil, a lower level that they had before comes back.
	Then *Level
}

// Standing returns lines that have no end.
func Standing(levels map[string]Level) map[string]AccessLine {
	lines := make(map[string]AccessLine, len(levels))
	for subject, level := range levels {
		lines[subject] = AccessLine{Level: level}
	}
	return lines
}

// Lasting is the level that remains once the line's end has come.
func (l AccessLine) Lasting() Level {
	switch {
	case l.Until.IsZero():
		return l.Level
	case l.Then != nil:
		return *l.Then
	}
	return LevelNone
}

// String is the line as the trail has it, such as "edit until 2030-01-15T18:00:00Z, then view".
func (l AccessLine) String() string { return strings.TrimSpace(string(l.Level) + " " + l.Ending()) }

// Ending is the part of String after the level.
func (l AccessLine) Ending() string {
	switch {
	case l.Until.IsZero():
		return ""
	case l.Lasting() == LevelNone:
		return "until " + FormatEnd(l.Until)
	}
	return "until " + FormatEnd(l.Until) + ", then " + string(l.Lasting())
}

// gives reports whether the line gives the level up to that end.
func (l AccessLine) gives(level Level, end time.Time) bool {
	return l.Lasting().Includes(level) || l.Level.Includes(level) && !Outlasts(end, l.Until)
}

// Lines returns the list by subject.
func (list AccessList) Lines() map[string]AccessLine {
	lines := make(map[string]AccessLine, len(list))
	for _, entry := range list {
		if entry.RequestRef == "" && entry.EndsAt.IsZero() {
			lines[entry.Subject] = AccessLine{Level: entry.Level}
		}
	}
	for _, entry := range list {
		if entry.RequestRef == "" && !entry.EndsAt.IsZero() {
			lines[entry.Subject] = AccessLine{entry.Level, entry.EndsAt, new(lines[entry.Subject].Level)}
		}
	}
	return lines
}

// Fields describes the list's lines for the trail.
func (list AccessList) Fields() Fields {
	fields := make(Fields, len(list))
	for subject, line := range list.Lines() {
		fields[subject] = line.String()
	}
	return fields
}
