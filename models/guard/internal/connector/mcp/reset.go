package mcp

// Reset is why a member's process or session ended, and with it whatever state it kept.
type Reset string

// The reasons, as the end of a sentence.
const (
	ResetRoom    Reset = "it was stopped to make room for another member's"
	ResetIdle    Reset = "it was stopped after going unused"
	ResetHung    Reset = "it had stopped answering"
	ResetEnded   Reset = "it ended"
	ResetChanged Reset = "the connection or your account on it changed"
)

// beginCall notes that an instance holds its member's state from now on, and tells the call if their earlier state is gone.
func (p *Pool) beginCall(in *instance, c *Call) {
	var lost Reset
	p.locked(func() {
		in.served = true
		in.calls++
		if c.OnReset != nil {
			lost = in.slot.lost
			in.slot.lost = ""
		}
	})
	if lost != "" {
		c.OnReset(lost)
	}
}
