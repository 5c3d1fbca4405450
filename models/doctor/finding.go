// Package doctor examines an installation, and says what to change. It changes nothing itself.
//
// Examination.Run gathers facts, all at once and each within a bound. Every check then has a file of its own, in
// which a pure function turns its facts into findings. The command and the dashboard show the same Report.
package doctor

import (
	"fmt"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// Level is how a finding stands.
type Level string

// The levels.
const (
	OK         Level = "ok"
	Warning    Level = "warning"
	Fault      Level = "fault"
	CannotTell Level = "cannot tell"
)

// Finding is one thing that a check found. It holds no secret.
type Finding struct {
	Level Level
	// Workspace is empty for what is the whole server's.
	Workspace string
	Text      string
	// Fix says what to change, or how to find out. Only an ok finding has none.
	Fix string
	// Line is a command, or a line of the apply file, that Fix speaks of. Page is a path of the dashboard.
	Line, Page string
}

func found(level Level, format string, args ...any) Finding {
	return Finding{Level: level, Text: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

func (f Finding) line(line string) Finding {
	f.Line = line
	return f
}

func (f Finding) page(path string) Finding {
	f.Page = path
	return f
}

// unread is the finding of a check whose facts the database did not give.
func unread(what string, err error) Finding {
	return found(CannotTell, "%s could not be read: %s", what, withStop(err.Error())).
		fix("Check that the database answers, and run doctor again.")
}

// Check is the findings about one subject.
type Check struct {
	Name     string
	Findings []Finding
}

// Report is all that an examination found.
type Report struct {
	// Basis says whose settings were checked.
	Basis string
	// BaseURL is where the dashboard is. It is empty if that is not known.
	BaseURL string
	// IsOfSeveral is true if it covers more than one workspace.
	IsOfSeveral bool
	Checks      []Check
}

// add keeps the control characters of upstreams and strangers from a terminal.
func (r *Report) add(name string, findings []Finding) {
	for i := range findings {
		f := &findings[i]
		f.Text = models.OneLine(strings.Join(strings.Fields(f.Text), " "))
		f.Fix, f.Line = models.OneLine(f.Fix), models.OneLine(f.Line)
		if f.Page != "" && f.Workspace != "" {
			f.Page = models.PathIn(f.Workspace, f.Page)
		}
	}
	r.Checks = append(r.Checks, Check{name, findings})
}

// Count is how many findings have the level.
func (r Report) Count(level Level) (count int) {
	for _, check := range r.Checks {
		for _, finding := range check.Findings {
			if finding.Level == level {
				count++
			}
		}
	}
	return count
}

// Summary counts the findings, as in "1 fault, 2 warnings, 1 cannot tell, 9 ok".
func (r Report) Summary() string {
	return fmt.Sprintf("%s, %s, %d cannot tell, %d ok", models.Plural(r.Count(Fault), "fault"),
		models.Plural(r.Count(Warning), "warning"), r.Count(CannotTell), r.Count(OK))
}

// withStop ends a sentence with another's words.
func withStop(text string) string { return strings.TrimRight(text, ". \n") + "." }

// ago is an age in its largest whole unit.
func ago(then, now time.Time) string {
	age := now.Sub(then)
	for _, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if age >= unit {
			return models.LengthInWords(age.Truncate(unit)) + " ago"
		}
	}
	return "just now"
}
