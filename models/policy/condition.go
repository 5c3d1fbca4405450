package policy

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/behalf-gateway/behalf/models"
)

const (
	// maxRuleCost stops a rule within a fraction of a second, whatever the arguments.
	maxRuleCost   = 1_000_000
	maxRuleLength = 2000
)

// Variable is a name that a rule can use.
type Variable struct {
	Name, Meaning string
	kind          *cel.Type
	closed        []string // its only values, if there are few
	value         func(*evaluation) ref.Val
}

func textVariable[T ~string](name, meaning string, value func(*evaluation) T, closed ...string) Variable {
	return Variable{name, meaning, cel.StringType, closed, func(e *evaluation) ref.Val { return types.String(value(e)) }}
}

var (
	noConnection = &Connection{Connection: new(models.Connection)}
	noGrant      = &models.Grant{Client: AssistantClient}
)

func (e *evaluation) source() *Connection  { return cmp.Or(e.decision.Tool.Connection, noConnection) }
func (e *evaluation) grant() *models.Grant { return cmp.Or(e.caller.Grant, noGrant) }

// AssistantClient is the client's name in calls from the assistant.
const AssistantClient = "Assistant"

const (
	argsVariable       = "args"
	clientNameVariable = "client.name"
	untrustedVariable  = "grant.read_untrusted"
)

// kindVariable takes its values from the table of kinds. A built-in tool's is empty.
func kindVariable() Variable {
	var names []string
	for _, kind := range models.Kinds() {
		names = append(names, string(kind))
	}
	last := len(names) - 1
	meaning := strings.Join(names[:last], ", ") + " or " + names[last]
	value := func(e *evaluation) models.Kind { return e.source().Kind }
	return textVariable("connection.kind", meaning, value, append([]string{""}, names...)...)
}

// Variables is all that a rule can see. Each dotted name is declared whole, so that a typo fails when the rule is saved.
var Variables = []Variable{
	textVariable("tool.name", "As agents see it", func(e *evaluation) string { return e.decision.Tool.Name }),
	textVariable("tool.kind", "tool, resource or prompt", func(e *evaluation) string { return e.decision.Tool.Kind.Family() }, "tool", "resource", "prompt"),
	textVariable("tool.effect", "read, write or destructive", func(e *evaluation) models.Effect { return e.decision.Tool.Effect }, "read", "write", "destructive"),
	textVariable("tool.risk", "low or high", func(e *evaluation) models.Risk { return e.decision.Tool.Risk }, "low", "high"),
	textVariable("connection.name", "Empty for a built-in tool", func(e *evaluation) string { return e.source().Name }),
	kindVariable(),
	textVariable("connection.environment", "development, staging or production", func(e *evaluation) models.Environment { return e.source().Environment }, "", "development", "staging", "production"),
	textVariable("user.email", "In lower case", func(e *evaluation) string { return e.member.User.Email }),
	{"user.roles", "A list of names", cel.ListType(cel.StringType), nil, func(e *evaluation) ref.Val {
		return types.NewStringList(types.DefaultTypeAdapter, models.NamesOf(e.member.Roles))
	}},
	textVariable(clientNameVariable, "Chosen by the client or its user, so not proof",
		func(e *evaluation) string { return e.grant().Client }),
	{"client.verified", "An admin, or the host of its metadata document, vouches for its name", cel.BoolType, nil,
		func(e *evaluation) ref.Val { return types.Bool(e.isClientVerified()) }},
	{"client.bot", "It is a bot, which no other client can claim", cel.BoolType, nil, func(e *evaluation) ref.Val {
		return types.Bool(e.caller.isBot())
	}},
	textVariable("surface", "mcp or assistant", func(e *evaluation) models.Surface { return e.caller.Surface }, "mcp", "assistant"),
	textVariable("grant.id", "Empty on assistant", func(e *evaluation) string { return e.grant().ID }),
	{untrustedVariable, "It read untrusted content in the last hour, or in this chat", cel.BoolType, nil, func(e *evaluation) ref.Val { return types.Bool(e.History.ReadUntrusted) }},
	{nowVariable, `The time, as in now.getHours("Europe/Berlin")`, cel.TimestampType, nil, (*evaluation).clockValue},
	{argsVariable, "The arguments. Guard one that may be missing with has(args.path)", cel.MapType(cel.StringType, cel.DynType), nil, (*evaluation).argumentValues},
}

func variableNamed(name string) *Variable {
	if i := slices.IndexFunc(Variables, func(v Variable) bool { return v.Name == name }); i >= 0 {
		return &Variables[i]
	}
	return nil
}

var ruleEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		ext.Strings(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxRuleLength),
	}
	for _, variable := range Variables {
		options = append(options, cel.Variable(variable.Name, variable.kind))
	}
	return cel.NewEnv(options...)
})

func compileCondition(expression string) (*ast.AST, cel.Program, error) {
	environment, err := ruleEnvironment()
	if err != nil {
		return nil, nil, err
	}
	parsed, issues := environment.Parse(expression)
	if issues.Err() != nil {
		return nil, nil, splitCondition(expression).syntaxMistake(issues.Errors()[0])
	}
	checked, issues := environment.Check(parsed)
	if issues.Err() != nil {
		return nil, nil, splitCondition(expression).typeMistake(environment, issues.Errors()[0])
	}
	if kind := checked.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, nil, splitCondition(expression).notTrueOrFalse(kind)
	}
	if mistake := badPattern(expression, checked.NativeRep()); mistake != nil {
		return nil, nil, mistake
	}
	if mistake := badZone(expression, checked.NativeRep()); mistake != nil {
		return nil, nil, mistake
	}
	program, err := environment.Program(checked, cel.CostLimit(maxRuleCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, nil, splitCondition(expression).badConstant(environment)
	}
	return checked.NativeRep(), program, nil
}

// ResolveName gives CEL a variable's value.
func (e *evaluation) ResolveName(name string) (any, bool) {
	if variable := variableNamed(name); variable != nil {
		return variable.value(e), true
	}
	return nil, false
}

// Parent completes CEL's interface.
func (*evaluation) Parent() cel.Activation { return nil }

func (e *evaluation) argumentValues() ref.Val {
	if e.question != askCall {
		return types.NewErr("the arguments are not known")
	}
	if e.celArguments == nil {
		e.celArguments = celValue(e.decision.Arguments)
	}
	return e.celArguments
}
