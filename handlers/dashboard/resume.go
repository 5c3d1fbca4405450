package dashboard

// ResumeForm returns to a form that was sent after its session had ended.
func ResumeForm(v *Visit) error { return NotFound(v) }
