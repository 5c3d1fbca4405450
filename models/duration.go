package models

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const maxDays = 36500

// unitInWords matches a unit that is spelt out or stands apart, and captures its letter.
var unitInWords = regexp.MustCompile(`\s*(?:(d)(?:ays?)?|(h)(?:ours?)?|(m)(?:in(?:utes?)?)?|(s)(?:econds?)?)\b\s*`)

// ParseDuration reads a positive length of time: Go's forms, such as 90m or 2h30m, or whole days, such as 7d.
// It also takes them as pages word them, such as "2 hours".
func ParseDuration(text string) (time.Duration, error) {
	compact := unitInWords.ReplaceAllString(strings.TrimSpace(text), "$1$2$3$4")
	length, err := time.ParseDuration(compact)
	if number, inDays := strings.CutSuffix(compact, "d"); inDays {
		var days int
		days, err = strconv.Atoi(number)
		length = time.Duration(max(0, min(days, maxDays))) * 24 * time.Hour
	}
	if err != nil || length <= 0 {
		return 0, Invalid("duration", "%q is not a length of time such as 30m, 2h or 7d", Clip(text, 40))
	}
	return min(length, maxDays*24*time.Hour), nil
}

// FormatDuration writes a length of time as ParseDuration reads it, in its largest whole unit.
func FormatDuration(length time.Duration) string {
	switch {
	case length%(24*time.Hour) == 0:
		return fmt.Sprintf("%dd", length/(24*time.Hour))
	case length%time.Hour == 0:
		return fmt.Sprintf("%dh", length/time.Hour)
	case length%time.Minute == 0:
		return fmt.Sprintf("%dm", length/time.Minute)
	}
	return length.String()
}

// LengthInWords is a length of time in its largest whole unit, such as "2 hours" or "90 minutes".
func LengthInWords(length time.Duration) string {
	switch {
	case length%(24*time.Hour) == 0:
		return Plural(int(length/(24*time.Hour)), "day")
	case length%time.Hour == 0:
		return Plural(int(length/time.Hour), "hour")
	case length%time.Minute == 0:
		return Plural(int(length/time.Minute), "minute")
	}
	return Plural(int(length/time.Second), "second")
}
