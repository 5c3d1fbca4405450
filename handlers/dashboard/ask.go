package dashboard

import "github.com/behalf-gateway/behalf/views"

// ask shows the question, and does what the form asks only once the visitor has said yes to these very words.
func (v *Visit) ask(question views.Question, do func() error) error {
	if v.FormValue(views.ConfirmedField) == question.Stamp() {
		return do()
	}
	return v.render(views.Ask(v.shell(), question, v.Request().URL.RequestURI(), v.Request().PostForm))
}
