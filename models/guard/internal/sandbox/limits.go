package sandbox

import (
	"fmt"
	"path/filepath"
)

// Limits is where a server gets less of a named path than its operator may expect.
type Limits struct {
	// Narrowed is the folders that hold something of the gateway's, and so are granted entry by entry.
	Narrowed []string
	// Unlistable is those of them that hold members' folders.
	Unlistable []string
	// Lone is a file that the server may change, but not write beside.
	Lone *Denial
	// Obstacles is a sentence for each named path that the gateway itself cannot open or write.
	Obstacles []string
}

func (r *Run) limits(reached, outputs []string) (limits Limits) {
	for _, path := range reached {
		if r.access.holdsWithheld(path) {
			limits.Narrowed = append(limits.Narrowed, path)
		}
		if within(r.access.Homes, path) {
			limits.Unlistable = append(limits.Unlistable, path)
		}
	}
	for _, path := range outputs {
		if denial := r.explain(filepath.Dir(path), true); denial != nil && !isFolder(path) {
			limits.Lone = &Denial{Path: path, Allow: denial.Allow, Caution: denial.Caution}
		}
	}
	return limits
}

// Warnings says in sentences what is likely to make the server's calls fail.
func (l Limits) Warnings() (warnings []string) {
	if l.Lone != nil && l.Lone.Allow != "" {
		const lone = "The server may change %s, but not write beside it, as many programs do to save. " +
			"Give the file a folder of its own, or the connection this line in the apply file: %s"
		warnings = append(warnings, fmt.Sprintf(lone, l.Lone.Path, l.Lone.Allow))
	}
	for _, folder := range l.Narrowed {
		const narrowed = "Behalf keeps files of its own under %s, so the server may be unable to create files there. " +
			"Name a narrower folder."
		warnings = append(warnings, fmt.Sprintf(narrowed, folder))
	}
	return append(warnings, l.Obstacles...)
}
