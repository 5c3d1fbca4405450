package policy

import (
	"slices"

	"github.com/behalf-gateway/behalf/models"
)

// Gate is a gate's id. Sealed rows store it, so it never changes and is never used again. It says nothing of the order.
type Gate int

// The ids. A new gate takes the next one.
const (
	GateToken        Gate = 1
	GateBan          Gate = 2
	GateMembership   Gate = 3
	GatePlan         Gate = 4
	GateTool         Gate = 5
	GateDelegation   Gate = 6
	GateConnection   Gate = 7
	GateArguments    Gate = 8
	GateRules        Gate = 9
	GateConfirmation Gate = 10
	GateRole         Gate = 11
	GateApproval     Gate = 12
	GateRun          Gate = 13
	GateHeaders      Gate = 14
	GateBlocked      Gate = 15
	GateMasks        Gate = 16
	GateOnlyRead     Gate = 17
)

// stage is what a gate looks at. A question covers the stages up to its own.
type stage int

const (
	stageEntry  stage = iota + 1 // may this visitor come in?
	stageCaller                  // may they use the surface?
	stageCall                    // may they make this call?
	stageRun                     // the guard's own, since it needs I/O
)

// gate is a row of the table.
type gate struct {
	id       Gate
	name     string
	stage    stage
	surfaces []models.Surface
	// shapesLists is true if a tool that the gate refuses is also left out of the caller's list.
	// StandingOf must hold all that such a gate asks about an admitted caller.
	shapesLists bool
	// quiet is true if the gate is in a trace only when it refuses.
	quiet bool
	check func(*evaluation)
}

// MemberSurfaces are where a member's agents call from.
var MemberSurfaces = []models.Surface{models.SurfaceMCP, models.SurfaceAssistant}

var (
	members  = MemberSurfaces
	everyone = []models.Surface{models.SurfaceMCP, models.SurfaceAssistant, models.SurfaceReader}
)

// gates is the order in which a call is checked.
var gates = []gate{
	{id: GateToken, name: "Token and grant", stage: stageEntry, surfaces: everyone, shapesLists: true, check: checkToken},
	{id: GateBan, name: "Bans", stage: stageCaller, surfaces: members, shapesLists: true, check: checkBans},
	{id: GateMembership, name: "Membership", stage: stageCaller, surfaces: members, shapesLists: true, check: checkMembership},
	{id: GatePlan, name: "Plan and pauses", stage: stageCaller, surfaces: everyone, shapesLists: true, check: checkPlan},
	{id: GateTool, name: "Tool", stage: stageCall, surfaces: everyone, shapesLists: true, check: checkTool},
	{id: GateDelegation, name: "Delegation", stage: stageCall, surfaces: members, shapesLists: true, check: checkDelegation},
	{id: GateConnection, name: "Connection access", stage: stageCall, surfaces: members, shapesLists: true, check: checkConnection},
	{id: GateOnlyRead, name: "Only a read", stage: stageCall, surfaces: members, quiet: true, check: checkOnlyRead},
	{id: GateBlocked, name: "Blocked arguments", stage: stageCall, surfaces: members, quiet: true, check: checkBlocked},
	{id: GateArguments, name: "Arguments", stage: stageCall, surfaces: everyone, check: checkArguments},
	{id: GateHeaders, name: "Mirrored headers", stage: stageCall, surfaces: members, quiet: true, check: checkHeaders},
	{id: GateMasks, name: "Masks in a write", stage: stageCall, surfaces: members, quiet: true, check: checkMasks},
	{id: GateRules, name: "Rules", stage: stageCall, surfaces: members, check: checkRules},
	{id: GateConfirmation, name: "Confirmation", stage: stageCall, surfaces: members, check: checkConfirmation},
	{id: GateRole, name: "Role", stage: stageCall, surfaces: members, shapesLists: true, check: checkRole},
	{id: GateApproval, name: "Approval", stage: stageCall, surfaces: members, check: checkApproval},
	{id: GateRun, name: "Record and run", stage: stageRun, surfaces: everyone},
}

// position is the gate's place in the order, or -1.
func (g Gate) position() int {
	return slices.IndexFunc(gates, func(row gate) bool { return row.id == g })
}

func (g Gate) row() gate {
	if i := g.position(); i >= 0 {
		return gates[i]
	}
	return gate{}
}

// Name is the gate's name on pages and in explanations.
func (g Gate) Name() string { return g.row().name }

// IsRefusedConnection reports whether the row is of a request that named no tool, and whose caller was refused.
func IsRefusedConnection(row *models.Action) bool {
	return row.ToolName == "" && row.Gate > 0 && Gate(row.Gate).JudgesCaller()
}

// JudgesCaller reports whether the gate's refusal is of the caller as a whole, and not of one call.
func (g Gate) JudgesCaller() bool {
	stage := g.row().stage
	return stage == stageEntry || stage == stageCaller
}

// Precedes reports whether a call that reached the other gate has passed this one.
func (g Gate) Precedes(other Gate) bool { return g.position() < other.position() }

// Unreached lists the gates after the trace's last step.
func (t Trace) Unreached() []Gate {
	rest := gates
	if len(t) > 0 {
		rest = gates[t.Last().Gate.position()+1:]
	}
	var unreached []Gate
	for _, row := range rest {
		if !row.quiet {
			unreached = append(unreached, row.id)
		}
	}
	return unreached
}
