package config

import (
	"fmt"
	"strings"

	"github.com/behalf-gateway/behalf/models/policy"
)

// locateMistake adds the file's line to a mistake in the condition of the rule at path.
func (f *File) locateMistake(path string, mistake *policy.ConditionError) error {
	first := f.lines[path+"/when"]
	if first == 0 {
		return mistake
	}
	located := *mistake
	located.Problem = fmt.Sprintf("line %d: %s", f.lineOfMistake(first, mistake), mistake.Problem)
	return &located
}

// lineOfMistake follows the condition through the file, since YAML may have folded its lines into one.
// It passes over spaces, quotes and escapes. If it loses the trail, as at a variable, it gives the first line.
func (f *File) lineOfMistake(first int, mistake *policy.ConditionError) int {
	firstOfPlace := mistake.At[:min(1, len(mistake.At))]
	wanted := strings.Join(strings.Fields(mistake.Before), "") + firstOfPlace
	lines := strings.Split(f.source, "\n")
	last := len(lines)
	for _, line := range f.lines {
		if line > first {
			last = min(last, line) // the next key may share its line with the condition's end
		}
	}
	for number := first; number <= last && wanted != ""; number++ {
		line := lines[number-1]
		if number == first {
			_, line, _ = strings.Cut(line, "when")
		}
		for i := range len(line) {
			wanted = strings.TrimPrefix(wanted, line[i:i+1])
		}
		if wanted == "" {
			return number
		}
	}
	return first
}
