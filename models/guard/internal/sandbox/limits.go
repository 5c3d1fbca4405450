package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// Limits is where a server gets less of a named path than its operator may expect.
type Limits struct {
	// Lone is a file that the server may change, but not write beside.
	Lone *Denial
	// Obstacles is a sentence for each other path: one that is missing, closed to the gateway, or holds its files.
	Obstacles []string
}

// Limits returns those of a process that started now. It looks at the files each time, and starts nothing.
func (h *Host) Limits(s Server) Limits {
	run, err := h.plan(s)
	if err != nil {
		return Limits{Obstacles: []string{models.Sentence(err.Error())}}
	}
	limits := Limits{Obstacles: slices.Concat(run.findObstacles(), run.findMissing(isLikelyPath))}
	if run.confined {
		limits.Lone = run.findLone()
		limits.Obstacles = append(limits.Obstacles, run.findNarrowed()...)
	}
	return limits
}

func (r *Run) findLone() (lone *Denial) {
	for _, path := range r.named.outputs {
		isFile := !isFolder(path) && (exists(path) || hasExtension(path))
		if denial := r.explain(filepath.Dir(path), true); denial != nil && isFile {
			lone = &Denial{Path: path, Allow: denial.Allow, Caution: denial.Caution}
		}
	}
	return lone
}

// findNarrowed returns a sentence for each folder that holds something of the gateway's, and so is not granted whole.
func (r *Run) findNarrowed() (narrowed []string) {
	const closed = "%s holds Behalf's own files, which stay closed to the server. "
	const unlistable = "So it cannot list that folder, and many servers then create no file anywhere below it. "
	for _, path := range r.access.reached() {
		effect := "So it cannot add or replace a file directly in that folder. Name a narrower one."
		switch {
		case !r.access.holdsWithheld(path):
			continue
		case within(r.access.Homes, path) && isRoot(path):
			effect = unlistable + "Name a narrower folder."
		case within(r.access.Homes, path):
			effect = unlistable + "Name a narrower folder, or start Behalf with XDG_STATE_HOME set to one outside it."
		}
		narrowed = append(narrowed, fmt.Sprintf(closed, path)+effect)
	}
	return narrowed
}

// Warnings says in sentences what is likely to make the server's calls fail.
func (l Limits) Warnings() (warnings []string) {
	if l.Lone != nil && l.Lone.Allow != "" {
		const lone = "The server may change %s, but not write beside it, as many programs do to save. " +
			"Give the file a folder of its own, or the connection this line in the apply file: %s"
		warnings = append(warnings, fmt.Sprintf(lone, l.Lone.Path, l.Lone.Allow))
	}
	return append(warnings, l.Obstacles...)
}
