package models

// Preview says in words what a call would do.
type Preview struct {
	Summary string   `json:"summary"`
	Effects []string `json:"effects"`
}
