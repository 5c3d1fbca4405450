package mcp

import "github.com/behalf-gateway/behalf/models/rawjson"

// dialect is what a handshake agreed.
type dialect struct {
	version string
	session string
	// logs is whether a legacy upstream takes logging/setLevel; announces, whether it says when its tools change.
	logs, announces bool
}

// agreed reads the result of initialize or server/discover.
func agreed(version string, answer reply) dialect {
	members, _ := rawjson.ParseObject(answer.result) // the handshake has read it
	capabilities := members.Object("capabilities")
	d := dialect{version: version, session: answer.session, announces: capabilities.Object("tools").IsTrue("listChanged")}
	d.logs = !d.modern() && capabilities.Get("logging").Kind() == '{'
	return d
}

func (d dialect) modern() bool { return d.version == modernVersion }
