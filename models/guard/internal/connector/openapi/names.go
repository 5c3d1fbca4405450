package openapi

import (
	"regexp"
	"strings"

	"github.com/behalf-gateway/behalf/models/rawjson"
)

// Model APIs refuse a whole request if one tool has an argument whose name is not of this form.
const maxArgumentName = 64

var (
	safeName    = regexp.MustCompile(`^[\w.-]{1,64}$`)
	unsafeRun   = regexp.MustCompile(`[^\w.-]+`)
	comparisons = strings.NewReplacer("<=", " lte ", ">=", " gte ", "!=", " ne ", "<", " lt ", ">", " gt ")
)

// nameArguments gives a contested name to the body, or else to the first place. The others add their place.
// Parameters that cannot keep their name choose last, so that they never take one from another.
func (im *importer) nameArguments(inputs []input, hasBody bool) {
	taken := map[string]bool{"body": hasBody}
	claim := func(in *input, name string) bool {
		isFree := safeName.MatchString(name) && !taken[rawjson.Fold(name)]
		if isFree {
			in.Argument = name
			taken[rawjson.Fold(name)] = true
		}
		return isFree
	}
	for i, in := range inputs {
		claim(&inputs[i], in.Name)
	}
	for i, in := range inputs {
		for name := in.Name + "_" + in.In; inputs[i].Argument == "" && safeName.MatchString(name); name += "_" {
			claim(&inputs[i], name)
		}
	}
	for i, in := range inputs {
		if in.Argument != "" {
			continue
		}
		name := respelled(in.Name)
		// The gates refuse an argument that has a blocked name, and read one called "body" as the body.
		for seed := in.In + " " + in.Name; im.blocks(name) || name == "body" || !claim(&inputs[i], name); seed += " " {
			name = withHash(respelled(in.Name), seed)
		}
		inputs[i].description = strings.TrimSpace(in.description + "\n\nThe API calls it " + in.Name + ".")
	}
}

// respelled writes DateCreated< as DateCreated_lt, and $.xgafv as xgafv. What it returns may be empty, or too long.
func respelled(name string) string {
	return strings.Trim(unsafeRun.ReplaceAllString(comparisons.Replace(name), "_"), "_.-")
}

func withHash(name, seed string) string {
	suffix := "_" + shortHash(seed)
	return name[:min(len(name), maxArgumentName-len(suffix))] + suffix
}
