package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

const maxCompletions = 8

// Completion is what a half-typed query may become.
type Completion struct {
	// Text is all of it, and Label its last term, which may be only a key.
	Text, Label string
	// Calls is how many calls have the term's value, where that is counted.
	Calls int64
}

var commonTimes = []string{"today", "yesterday", "1h", "24h", "7d", "30d"}

// Complete finishes the last term of a text that is being added to the search's query.
func (s Search) Complete(ctx context.Context, db *models.DB, log Log, typed string, zone *time.Location) (completions []Completion, err error) {
	before, last := cutLastTerm(typed)
	last, isNegated := strings.CutPrefix(last, "-")
	key, start, hasKey := strings.Cut(strings.ToLower(last), ":")
	offer := func(label string, calls int64) {
		if isNegated {
			label = "-" + label
		}
		completions = append(completions, Completion{before + label, label, calls})
	}
	if !hasKey {
		for _, known := range append(log.Keys(), "since", "until") {
			if key != "" && strings.HasPrefix(known, key) {
				offer(known+":", 0)
			}
		}
		return completions, nil
	}
	earlier, _ := ParseQuery(before) // if it is broken, the counts are without it
	if earlier, err = earlier.InZone(time.Now(), zone); err != nil {
		return nil, err
	}
	s.Query = append(slices.Clone(s.Query), earlier...).WithoutKey(key)
	values, err := s.valuesOf(ctx, db, log, key)
	for _, value := range values {
		if len(completions) < maxCompletions && strings.Contains(strings.ToLower(value.Value), strings.Trim(start, `"*`)) {
			offer(Exactly(key, value.Value).String(), value.Calls)
		}
	}
	return completions, err
}

// cutLastTerm splits at the last space that is not within quotes.
func cutLastTerm(text string) (before, last string) {
	start, isQuoted := 0, false
	for i, r := range text {
		if r == '"' {
			isQuoted = !isQuoted
		} else if r == ' ' && !isQuoted {
			start = i + 1
		}
	}
	return text[:start], text[start:]
}

func (s Search) valuesOf(ctx context.Context, db *models.DB, log Log, key string) (values []Ranked, err error) {
	known := closedValues[key]
	switch {
	case log == LogActions && slices.Contains(RankedKeys, key):
		return s.Rank(ctx, db, key)
	case Term{Key: key}.IsTime():
		known = commonTimes
	case !slices.Contains(log.Keys(), key):
		return nil, nil
	case log == LogAdmin && key == "action":
		err = db.NewRaw("SELECT DISTINCT action FROM admin_events WHERE workspace_id = ? AND ? ORDER BY action",
			s.WorkspaceID, s.Reader.Can(models.AuditRead)).Scan(ctx, &known)
	case log == LogAdmin && key == "user":
		err = db.NewRaw("SELECT DISTINCT target FROM admin_events WHERE workspace_id = ? AND ? AND action = 'member.add' ORDER BY target",
			s.WorkspaceID, s.Reader.Can(models.AuditRead)).Scan(ctx, &known)
	}
	for _, value := range known {
		values = append(values, Ranked{Value: value})
	}
	return values, err
}
