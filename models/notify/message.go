package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/behalf-gateway/behalf/models"
)

// The most bytes in a line.
const (
	maxSubject = 300
	maxDetail  = 600
)

// Message is what a delivery says. Its lines may hold untrusted names.
type Message struct {
	Subject string
	Details []string
	Path    string
}

// Topic is the cards that one message is to tell of.
type Topic struct {
	WorkspaceID string
	Event       string
	Refs        []string
	Address     string // of a mail's reader; empty for a webhook
}

// Describer words a message from the cards as they are now. It returns ErrOutdated if nothing is left to say.
type Describer func(context.Context, Topic) (Message, error)

// ErrOutdated says that none of a message's cards waits for its reader any longer.
var ErrOutdated = errors.New("the notice is no longer true")

// letter is a message that is ready to go: each line is clean, and the link is whole.
type letter struct {
	id, event, workspace string
	subject, link        string
	details              []string
}

func (m Message) letter(d *Delivery, baseURL, workspace string) letter {
	l := letter{
		id: d.ID, event: d.Event, workspace: workspace,
		subject: oneLine(m.Subject, maxSubject), link: baseURL + models.PathIn(workspace, m.Path),
	}
	for _, detail := range m.Details {
		l.details = append(l.details, oneLine(detail, maxDetail))
	}
	return l
}

// text is the subject and the details, a line each.
func (l letter) text() string { return strings.Join(append([]string{l.subject}, l.details...), "\n") }

func (l letter) mailTo(address string) Mail {
	text := fmt.Sprintf("Open it in Behalf, in the workspace %s:\n\n%s\n", l.workspace, l.link)
	if len(l.details) > 0 {
		text = unlinked(strings.Join(l.details, "\n")) + "\n\n" + text
	}
	return Mail{To: address, Subject: l.subject, Text: text}
}

// oneLine makes a short line of any text, with a mark in place of each invisible or direction-changing character.
func oneLine(text string, limit int) string {
	return models.Clip(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, strings.Join(strings.Fields(text), " ")), limit)
}
