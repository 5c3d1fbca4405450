package doctor

import (
	"slices"
	"time"

	"github.com/behalf-gateway/behalf/models/grants"
)

const (
	cannotSignIn = "Claude Code and other clients that name themselves by a document cannot sign in."
	turnOff      = "Give the server a way out, such as HTTPS_PROXY, or start it with:"
	tryOne       = "Without internet access, start the server with " + flagNoDocuments + ". To find out, " +
		"try a client's document, whose URL is the client_id in the address of its sign-in page:"
	tryLine = "behalf doctor --client-document URL"
	// fetchMemory is how long an answer that the server got still says something of its network.
	fetchMemory = 7 * 24 * time.Hour
)

type documentFacts struct {
	IsKnown, IsOff bool
	Server         Machine
	// Tried are of documents that the operator named, or that the installation has admitted.
	Tried []grants.Fetch
	// IsTriedOtherwise is true if one of the doctor and the server has a proxy, and the other none.
	IsTriedOtherwise bool
	// Arrived and Missed are the server's last. A stranger may have chosen their hosts.
	Arrived, Missed grants.Fetch
	Now             time.Time
}

func (f documentFacts) findings() (findings []Finding) {
	if f.IsOff {
		return []Finding{found(OK, "They are off, so clients register themselves, without internet access.")}
	}
	hasArrived := slices.ContainsFunc(f.Tried, func(fetch grants.Fetch) bool { return fetch.Arrived })
	for _, fetch := range f.Tried {
		findings = append(findings, f.tried(fetch, hasArrived))
	}
	hasMissed := slices.ContainsFunc(f.Tried, func(fetch grants.Fetch) bool { return fetch.Missed })
	if (hasArrived || hasMissed) && !f.IsTriedOtherwise {
		return findings
	}
	return append(findings, f.untried())
}

func (f documentFacts) tried(fetch grants.Fetch, hasAnyArrived bool) Finding {
	switch {
	case f.IsTriedOtherwise:
		const text = "Only one of the server and this shell has HTTPS_PROXY, so a fetch from %s here proves nothing."
		return found(CannotTell, text, fetch.Host).
			fix("Run doctor with the server's HTTPS_PROXY, or open it in the dashboard.").page("/settings/doctor")
	case fetch.Problem == "":
		return found(OK, "The document at %s can be fetched.", fetch.Host)
	case !fetch.Missed:
		return found(Warning, "The document at %s cannot be used: %s.", fetch.Host, fetch.Problem).
			fix("Check that its URL is the client's whole client_id.")
	case hasAnyArrived:
		return found(Warning, "The document at %s %s. That client cannot sign in.", fetch.Host, fetch.Problem).
			fix("Another host answered, so allow this one at the firewall or proxy.")
	}
	return found(Fault, "The document at %s %s. %s", fetch.Host, fetch.Problem, cannotSignIn).
		fix(turnOff).line(flagNoDocuments)
}

// untried goes by what is known without contacting anyone.
func (f documentFacts) untried() Finding {
	switch {
	case !f.IsKnown:
		return found(CannotTell, "Whether the server fetches clients' documents is not known.").
			fix("Start the server once, or give doctor %s or --client-document URL.", flagNoDocuments)
	case f.Server.HasNoRoute && !f.Server.HasProxy:
		return found(Fault, "The server has no default route and no proxy, so it cannot reach the internet. %s",
			cannotSignIn).
			fix(turnOff).line(flagNoDocuments)
	case f.Missed.At.After(f.Arrived.At):
		const text = "At a sign-in %s, the document at %s %s. Anyone can name a bad one, so that proves nothing."
		return found(CannotTell, text, ago(f.Missed.At, f.Now), f.Missed.Host, f.Missed.Problem).
			fix(tryOne).line(tryLine)
	case f.Now.Sub(f.Arrived.At) < fetchMemory:
		return found(OK, "The server reached %s for a client's document %s.", f.Arrived.Host, ago(f.Arrived.At, f.Now))
	}
	return found(CannotTell, "Whether the server reaches the internet is not known. If it does not, %s", cannotSignIn).
		fix(tryOne).line(tryLine)
}
