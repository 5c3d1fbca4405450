package doctor

import (
	"cmp"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/notify"
)

const mailExample = "BEHALF_SMTP_URL=smtp://USER:PASSWORD@HOST:587 BEHALF_SMTP_FROM=behalf@example.com"

type mailFacts struct {
	IsKnown bool
	// Malformed is what is wrong with the flags. Check is nil if that is set, or if there are none.
	Malformed string
	Check     *notify.MailCheck
}

func (f mailFacts) finding() Finding {
	switch {
	case f.Malformed != "":
		return found(Fault, "The server would not start with these mail settings.").
			fix("%s", models.Sentence(f.Malformed))
	case !f.IsKnown:
		return found(CannotTell, "Whether mail is set up is not known.").
			fix("Start the server once, or give doctor its --smtp-url and --smtp-from.")
	case f.Check == nil:
		return found(Warning, "Mail is not set up. No approver is mailed about a card, "+
			"and invites and password links must be handed over.").fix("Start the server with:").line(mailExample)
	}
	failed := found(Fault, "No mail can be sent through %s: %s.", f.Check.Server, f.Check.Cause)
	switch f.Check.Stage {
	case notify.MailConnect:
		return failed.fix("Check the host and port in --smtp-url, and the firewall. Port 465 takes smtps://.")
	case notify.MailTLS:
		return failed.fix("In --smtp-url, use smtp:// for STARTTLS (587) or smtps:// (465), and the name on the " +
			"certificate. Add a private authority to SSL_CERT_FILE.")
	case notify.MailLogin:
		return failed.fix("Correct the user and password in --smtp-url. Percent-encode special characters.")
	}
	if !f.Check.HasLogin {
		return found(OK, "%s answers, and --smtp-url has no login to try. Nothing was sent.", f.Check.Server)
	}
	return found(OK, "%s answers, and takes the login. Nothing was sent.", f.Check.Server)
}

func outboxFindings(failures []notify.Failures) (findings []Finding) {
	for _, failed := range failures {
		channel, fix := "to the webhook "+failed.Channel, "Correct or delete the webhook, then send it a test."
		if failed.Channel == notify.Email {
			channel, fix = "by mail", "Check --smtp-url and the addresses that failed, then send a test."
		}
		cause := models.Sentence(cmp.Or(failed.LastError, "it waited for more than a day"))
		finding := found(Warning, "%s %s could not be delivered. %s", models.Plural(failed.Count, "notice"), channel,
			cause)
		findings = append(findings, finding.fix("%s", fix).page("/settings/notifications"))
	}
	if findings == nil {
		return []Finding{found(OK, "No delivery is failing in the outbox.")}
	}
	return findings
}
