package models

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const maxDays = 36500

// ParseDuration reads a positive length of time: Go's forms, such as 90m or 2h30m, or whole days, such as 7d.
func ParseDuration(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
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
