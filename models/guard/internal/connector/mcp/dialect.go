package mcp

import "github.com/behalf-gateway/behalf/models/rawjson"

// dialect is what a handshake agreed.
type dialect struct {
	version string
	session string
	// logs is whether a legacy upstream takes logging/setLevel; announces, whether it says when a list changes.
	logs, announces bool

	hasTools, hasPrompts, hasResources bool
	subscribes, completes              bool
	instructions                       string
}

// agreed reads the result of initialize or server/discover.
func agreed(version string, answer reply) dialect {
	members, _ := rawjson.ParseObject(answer.result) // the handshake has read it
	capabilities := members.Object("capabilities")
	declares := func(name string) bool { return capabilities.Get(name).Kind() == '{' }
	d := dialect{
		version: version, session: answer.session, instructions: members.Text("instructions"),
		hasTools: declares("tools"), hasPrompts: declares("prompts"), hasResources: declares("resources"),
		subscribes: capabilities.Object("resources").IsTrue("subscribe"),
		// The first revision had completion, but no capability for it.
		completes: declares("completions") || version == legacyVersions[len(legacyVersions)-1],
	}
	d.logs = !d.modern() && declares("logging")
	for _, name := range []string{"tools", "prompts", "resources"} {
		d.announces = d.announces || capabilities.Object(name).IsTrue("listChanged")
	}
	return d
}

func (d dialect) modern() bool { return d.version == modernVersion }
