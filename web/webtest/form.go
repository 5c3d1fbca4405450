package webtest

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/behalf-gateway/behalf/views"
)

// Form is a form as a browser would submit it by one of its buttons.
type Form struct {
	visitor  *Visitor
	action   string
	isSearch bool // it is sent by GET
	url.Values
	optionsPath string // its button's data-passkey
}

func attribute(node *html.Node, name string) (string, bool) {
	for _, attribute := range node.Attr {
		if attribute.Key == name {
			return attribute.Val, true
		}
	}
	return "", false
}

func valueOf(node *html.Node, name string) string {
	value, _ := attribute(node, name)
	return value
}

func has(node *html.Node, name string) bool {
	_, present := attribute(node, name)
	return present
}

func textOf(node *html.Node) (text string) {
	for part := range node.Descendants() {
		if part.Type == html.TextNode {
			text += part.Data
		}
	}
	return text
}

func ownerOf(document, control *html.Node) *html.Node {
	candidates, id := control.Ancestors(), valueOf(control, "form")
	if id != "" {
		candidates = document.Descendants()
	}
	for node := range candidates {
		if node.Data == "form" && (id == "" || valueOf(node, "id") == id) {
			return node
		}
	}
	return nil
}

// Form finds the form of the page's first button whose words start like this.
func (v *Visitor) Form(page Response, words string) *Form {
	v.T.Helper()
	document, err := html.Parse(strings.NewReader(page.Body))
	Must(v.T, err)
	for button := range document.Descendants() {
		label := cmp.Or(valueOf(button, "aria-label"), strings.Join(strings.Fields(textOf(button)), " "))
		if button.Data != "button" || !strings.HasPrefix(label, words) {
			continue
		}
		owner := ownerOf(document, button)
		isSearch := cmp.Or(valueOf(button, "formmethod"), valueOf(owner, "method")) != "post"
		action := cmp.Or(valueOf(button, "formaction"), valueOf(owner, "action"))
		form := &Form{v, action, isSearch, url.Values{}, valueOf(button, "data-passkey")}
		for control := range document.Descendants() {
			if has(control, "name") && !has(control, "disabled") && ownerOf(document, control) == owner && (control.Data != "button" || control == button) {
				form.add(control)
			}
		}
		return form
	}
	v.T.Fatalf("no button %q on this page (HTTP %d): %.2000s", words, page.Status, page.Words())
	return nil
}

func (f *Form) add(control *html.Node) {
	value := valueOf(control, "value")
	switch kind := valueOf(control, "type"); {
	case (kind == "checkbox" || kind == "radio") && !has(control, "checked"):
		return
	case control.Data == "textarea":
		value = textOf(control)
	case control.Data == "select":
		options := slices.DeleteFunc(slices.Collect(control.Descendants()), func(node *html.Node) bool { return node.Data != "option" })
		value = valueOf(options[max(0, slices.IndexFunc(options, func(option *html.Node) bool { return has(option, "selected") }))], "value")
	}
	f.Add(valueOf(control, "name"), value)
}

// With replaces fields, given as name, value pairs. A name may repeat.
func (f *Form) With(pairs ...string) *Form {
	for pair := range slices.Chunk(pairs, 2) {
		f.Del(pair[0])
	}
	for pair := range slices.Chunk(pairs, 2) {
		f.Add(pair[0], pair[1])
	}
	return f
}

// Submit sends the form.
func (f *Form) Submit() Response {
	f.visitor.T.Helper()
	if f.isSearch {
		return f.visitor.Get(f.action + "?" + f.Encode())
	}
	return f.visitor.Do(http.MethodPost, f.action, "application/x-www-form-urlencoded", f.Encode())
}

// Action is the address that the form is sent to.
func (f *Form) Action() string { return f.action }

// SubmitUnheard sends the form as the first click of a double click does: the browser takes no cookie from the answer.
func (f *Form) SubmitUnheard() Response {
	f.visitor.T.Helper()
	client, visitor, form := *f.visitor.HTTP, *f.visitor, *f
	client.Jar = deafJar{client.Jar}
	visitor.HTTP = &client
	form.visitor = &visitor
	return form.Submit()
}

type deafJar struct{ http.CookieJar }

func (deafJar) SetCookies(*url.URL, []*http.Cookie) {}

// Press opens a page, changes some fields and presses a button.
func (v *Visitor) Press(path, words string, pairs ...string) Response {
	v.T.Helper()
	return v.Form(v.Get(path), words).With(pairs...).Submit()
}

// Save confirms a review, which must go through.
func (v *Visitor) Save(review Response) {
	v.T.Helper()
	if saved := v.Form(review, "Save").Submit(); saved.Status != http.StatusSeeOther {
		v.T.Fatalf("saving: HTTP %d: %.2000s", saved.Status, saved.Words())
	}
}

var yesButton = regexp.MustCompile(`name="(?:` + views.ConfirmedField + `|` + views.ReviewedField + `)" value="[^"]*">([^<]*)<`)

// Yes is the form that agrees to a question or a review. It is nil if the page is neither.
func (v *Visitor) Yes(page Response) *Form {
	v.T.Helper()
	button := yesButton.FindStringSubmatch(page.Body)
	if button == nil {
		return nil
	}
	return v.Form(page, html.UnescapeString(button[1]))
}

// Confirm says yes to the question that a form was answered with.
func (v *Visitor) Confirm(question Response) Response {
	v.T.Helper()
	yes := v.Yes(question)
	if yes == nil {
		v.T.Fatalf("no question was asked (HTTP %d): %.2000s", question.Status, question.Words())
	}
	return yes.Submit()
}

// PressAndConfirm is Press for a button that asks first.
func (v *Visitor) PressAndConfirm(path, words string, pairs ...string) Response {
	v.T.Helper()
	return v.Confirm(v.Press(path, words, pairs...))
}
