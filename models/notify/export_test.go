package notify

// AsIfFor gives the mailer the TLS rule of another's server, so that a test can try it on loopback.
func (m *Mailer) AsIfFor(other *Mailer) { m.startTLS = other.startTLS }
