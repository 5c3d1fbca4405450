package policy

import "github.com/behalf-gateway/behalf/models"

// checkMemberPause refuses the call if its user's agents are paused to this degree.
func checkMemberPause(e *evaluation, degree models.Pause) {
	if e.member == nil || e.caller.Surface == models.SurfaceReader {
		return
	}
	if e.state.MemberPauses[e.caller.UserID].Pause != degree {
		return
	}
	held := "agents are paused."
	if degree == models.PauseWrites {
		held = "agents' writes are paused."
	}
	e.refuse(CodeWorkspacePaused, ResumeMember, "The member's ", held).
		tell("Your user's ", held, " Stop, and try again after an admin resumes them.")
}

// PausedMembers returns those whose agents are paused, by address.
func (s *State) PausedMembers() (paused []*Member) {
	for _, member := range s.Roster {
		if s.MemberPauses[member.User.ID].Pause != models.PauseNone {
			paused = append(paused, member)
		}
	}
	return paused
}
