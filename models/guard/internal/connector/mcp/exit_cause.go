package mcp

import (
	"regexp"
	"slices"
	"strings"
)

// maxCauseLines is how far before the end an error may stand. An earlier one was probably survived.
const maxCauseLines = 5

var (
	// errorLine is how Node, Python, Java, Go, Rust and most command lines begin an error.
	errorLine = regexp.MustCompile(`(?i)^([\w.$]*(error|exception)( \[\w+\])?|panic|fatal( error)?):` +
		`|^thread '.*panicked|^exception in thread`)
	// footerLine is what runtimes and launchers print after any error.
	footerLine = regexp.MustCompile("^(Node\\.js v|\\(Use `node |Require stack:|- /|npm (error|ERR!|notice)" +
		`|exit status \d+$|note: run with|\s+at |[\s\]}+-]*$)`)
	goStacks = regexp.MustCompile(`(?ms)^goroutine \d+ .*?\[.*`)
	// groupMargin is in front of the members of a Python exception group.
	groupMargin = regexp.MustCompile(`(?m)^ +\| `)
	npmError    = regexp.MustCompile(`(?m)^npm (error|ERR!) \S.*`)
)

// exitCause picks from a process's stderr the words that say why it exited: its last error without the
// stack, or else its last line.
func exitCause(stderr string) string {
	stderr = strings.ReplaceAll(stderr, "\r", "")
	stderr = goStacks.ReplaceAllString(stderr, "")
	stderr = groupMargin.ReplaceAllString(stderr, "")
	lines := slices.DeleteFunc(strings.Split(stderr, "\n"), footerLine.MatchString)
	if cause := lastError(lines); cause != "" {
		return cause
	}
	if fromNPM := npmError.FindAllString(stderr, 2); fromNPM != nil {
		return strings.Join(fromNPM, "\n")
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSpace(lines[len(lines)-1])
}

// lastError returns an error near the end with the lines that follow it, but for indented ones such as frames.
func lastError(lines []string) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line[0] == ' ' || line[0] == '\t' })
	lines = lines[max(0, len(lines)-maxCauseLines):]
	for i, line := range slices.Backward(lines) {
		if errorLine.MatchString(line) {
			return strings.Join(lines[i:], "\n")
		}
	}
	return ""
}
