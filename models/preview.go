package models

// Preview says in words what a call would do.
type Preview struct {
	Summary string   `json:"summary"`
	Effects []string `json:"effects"`
	// Headline and Changes are for cards. The headline is an order, such as: Delete the page "Welcome".
	Headline string       `json:"headline,omitempty"`
	Changes  []Transition `json:"changes,omitempty"`
}

// Transition is what a call would make of one thing. It holds nothing that varies with the clock, since a card compares two dry runs.
type Transition struct {
	Subject string `json:"subject"`
	Before  string `json:"before"`
	After   string `json:"after"`
}

// NewPreview words a preview from its changes.
func NewPreview(headline string, changes ...Transition) Preview {
	preview := Preview{Summary: headline + ".", Headline: headline}
	for _, change := range changes {
		if change.Before != change.After {
			preview.Changes = append(preview.Changes, change)
			preview.Effects = append(preview.Effects, change.Subject+": "+Clip(change.Before, 100)+" → "+Clip(change.After, 100))
		}
	}
	return preview
}
