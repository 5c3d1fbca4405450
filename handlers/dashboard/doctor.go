package dashboard

import "github.com/behalf-gateway/behalf/views"

// Doctor shows the operator what `behalf doctor` would.
func Doctor(v *Visit) error {
	report, err := v.Examine(v.ctx)
	if err != nil {
		return err
	}
	return v.render(views.Doctor(v.shell(), report))
}
