package models

import (
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
)

// SudoAs is between who ran sudo and the account that they became, in a system user's name.
const SudoAs = " as "

// systemUser names the account that this process runs as, after the one that sudo says it came from.
var systemUser = sync.OnceValue(func() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	if from := os.Getenv("SUDO_USER"); from != "" && from != name {
		name = OneLine(Clip(Storable(from), 64)) + SudoAs + name
	}
	return name
})

// Name is the actor as records show them: an address, or the operator with their system user.
func (a Actor) Name() string {
	if a.UserID == "" && a.Email == operatorName && a.Surface == SurfaceCLI {
		return operatorName + " (" + systemUser() + ")"
	}
	return a.Email
}

// By is who made the event, and for a command the system user who ran it.
func (e *AdminEvent) By() (who, systemUser string) {
	if rest, isCommand := strings.CutPrefix(e.Actor, operatorName+" ("); isCommand {
		return operatorName, strings.TrimSuffix(rest, ")")
	}
	return e.Actor, ""
}
