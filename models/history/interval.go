package history

import (
	"math"
	"time"

	"github.com/behalf-gateway/behalf/models"
)

// never is the end of what has none.
const never = math.MaxInt64

// interval is the microseconds from one moment up to, but without, another.
type interval struct{ from, until int64 }

func (i interval) isEmpty() bool { return i.until <= i.from }

func (i interval) within(other interval) interval {
	return interval{max(i.from, other.from), min(i.until, other.until)}
}

func (i interval) meets(other interval) bool { return !i.within(other).isEmpty() }

// distance is how far a moment is outside the interval.
func (i interval) distance(at int64) int64 { return max(0, i.from-at, at-(i.until-1)) }

// without returns the parts that none of the gaps covers. The gaps are in the order of their starts.
func (i interval) without(gaps []interval) (parts []interval) {
	for _, gap := range gaps {
		if !gap.meets(i) {
			continue
		}
		if gap.from > i.from {
			parts = append(parts, interval{i.from, gap.from})
		}
		i.from = gap.until
	}
	if i.isEmpty() {
		return parts
	}
	return append(parts, i)
}

func orNever(micros int64) int64 {
	if micros == 0 {
		return never
	}
	return micros
}

// heldDuring is when a fact held: until its own end, or until a change took it away.
func heldDuring(record *models.FactRecord) interval {
	return interval{record.OpenedAt, min(orNever(record.EndsAt), orNever(record.ClosedAt))}
}

func bannedDuring(ban *models.Ban) interval {
	during := interval{ban.CreatedAt.UnixMicro(), never}
	if end := models.Earliest(ban.ExpiresAt, ban.LiftedAt); !end.IsZero() {
		during.until = end.UnixMicro()
	}
	return during
}

func timeOf(micros int64) time.Time {
	if micros == never {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
