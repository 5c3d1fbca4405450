package views

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Refilled is the page with the entries of an unsent form put back into its form for this action, and a word on it.
// It works on the finished page, so that no form needs code of its own for this. Passwords are left out.
func Refilled(page templ.Component, action string, unsent Form) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		var text bytes.Buffer
		if err := page.Render(ctx, &text); err != nil {
			return err
		}
		document, err := html.Parse(&text)
		if err != nil {
			return err
		}
		form, controls := likeliestForm(document, action, unsent.Values)
		if form != nil {
			setFlag(form, "data-unsaved", true)
		}
		for _, control := range controls {
			refill(control, controls, unsent.Values)
			if attribute(control, "type") == "password" && unsent.Get(attribute(control, "name")) != "" {
				unsent.SecretsDropped = true
			}
		}
		if err := insertBanner(ctx, document, unsentNotice(form != nil, unsent.SecretsDropped)); err != nil {
			return err
		}
		return html.Render(w, document)
	})
}

// likeliestForm returns a form that posts to the action, with its controls. Among several, hidden fields tell which it was.
func likeliestForm(document *html.Node, action string, sent url.Values) (best *html.Node, _ []*html.Node) {
	bestScore, byForm := -1, controlsByForm(document)
	for form := range document.Descendants() {
		controls := byForm[form]
		overrides := func(button *html.Node) bool { return postsTo(button, "formaction", action) }
		if !postsTo(form, "action", action) && !slices.ContainsFunc(controls, overrides) {
			continue
		}
		score := 0
		for _, control := range controls {
			name, value := attribute(control, "name"), attribute(control, "value")
			if sent.Has(name) {
				score++
			}
			if attribute(control, "type") == "hidden" && slices.Contains(sent[name], value) {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = form, score
		}
	}
	return best, byForm[best]
}

func controlsByForm(document *html.Node) map[*html.Node][]*html.Node {
	byID, controls := map[string]*html.Node{}, map[*html.Node][]*html.Node{}
	for node := range document.Descendants() {
		if node.DataAtom == atom.Form {
			byID[attribute(node, "id")] = node
		}
	}
	for node := range document.Descendants() {
		if !slices.Contains([]atom.Atom{atom.Input, atom.Textarea, atom.Select, atom.Button}, node.DataAtom) {
			continue
		}
		form := closest(node, atom.Form)
		if id := attribute(node, "form"); id != "" {
			form = byID[id]
		}
		if form != nil && attribute(form, "method") == "post" {
			controls[form] = append(controls[form], node)
		}
	}
	return controls
}

func postsTo(node *html.Node, name, action string) bool {
	address, err := url.Parse(attribute(node, name))
	return err == nil && address.Path == action
}

func refill(control *html.Node, form []*html.Node, sent url.Values) {
	name, kind := attribute(control, "name"), attribute(control, "type")
	switch {
	case IsFormKey(name) || control.DataAtom == atom.Button || kind == "password" || kind == "file":
	case kind == "checkbox" || kind == "radio":
		setFlag(control, "checked", slices.Contains(sent[name], attribute(control, "value")))
	case len(sent[name]) != 1:
	case kind == "hidden":
		// The old stamps come back too, so that what others have changed meanwhile is still a conflict.
		if !slices.ContainsFunc(form, func(other *html.Node) bool { return other != control && attribute(other, "name") == name }) {
			setAttribute(control, "value", sent.Get(name))
		}
	case control.DataAtom == atom.Select:
		for option := range control.ChildNodes() {
			setFlag(option, "selected", attribute(option, "value") == sent.Get(name))
		}
	case control.DataAtom == atom.Textarea:
		control.FirstChild, control.LastChild = nil, nil
		control.AppendChild(&html.Node{Type: html.TextNode, Data: sent.Get(name)})
	default:
		setAttribute(control, "value", sent.Get(name))
	}
}

// insertBanner puts the notice below the heading of the page, where its other messages are.
func insertBanner(ctx context.Context, document *html.Node, notice templ.Component) error {
	var text strings.Builder
	if err := notice.Render(ctx, &text); err != nil {
		return err
	}
	for node := range document.Descendants() {
		if node.DataAtom != atom.H1 {
			continue
		}
		if header := closest(node, atom.Header); header != nil {
			node = header
		}
		node.Parent.InsertBefore(&html.Node{Type: html.RawNode, Data: text.String()}, node.NextSibling)
		break
	}
	return nil
}

func closest(node *html.Node, kind atom.Atom) *html.Node {
	for ancestor := range node.Ancestors() {
		if ancestor.DataAtom == kind {
			return ancestor
		}
	}
	return nil
}

func attribute(node *html.Node, name string) string {
	for _, attribute := range node.Attr {
		if attribute.Key == name {
			return attribute.Val
		}
	}
	return ""
}

func removeAttribute(node *html.Node, name string) {
	node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name })
}

func setAttribute(node *html.Node, name, value string) {
	removeAttribute(node, name)
	node.Attr = append(node.Attr, html.Attribute{Key: name, Val: value})
}

func setFlag(node *html.Node, name string, isSet bool) {
	if isSet {
		setAttribute(node, name, "")
	} else {
		removeAttribute(node, name)
	}
}
