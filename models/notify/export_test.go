package notify

// AsIfFor gives the mailer the TLS rule of another's server, so that a test can try it on loopback.
func (m *Mailer) AsIfFor(other *Mailer) { m.startTLS = other.startTLS }

// Body is what a webhook in this format gets for a message.
func (f Format) Body(m Message) []byte {
	return f.body(m.letter(&Delivery{ID: "n_1", Event: EventCardOpened}, "https://behalf.example.com", "demo"))
}
