package sandbox

import "path/filepath"

// Limits is where a server gets less of a named path than its operator may expect.
type Limits struct {
	// Narrowed is the folders that hold something of the gateway's, and so are granted entry by entry.
	Narrowed []string
	// Unlistable is those of them that hold members' folders.
	Unlistable []string
	// Lone is a file that the server may change, but not write beside.
	Lone *Denial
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
