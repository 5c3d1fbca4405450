package audit

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestTimesAreWrittenWithTheirZonesOffset(t *testing.T) {
	now := time.Date(2025, 3, 10, 3, 0, 0, 0, time.UTC) // still the 9th in Los Angeles, whose clocks went forward that day
	for _, c := range []struct{ zone, typed, want string }{
		{"America/Los_Angeles", "since:2030-01-14T12:00", "since:2030-01-14T12:00-08:00"},
		{"America/Los_Angeles", `since:"2030-07-14 12:00:30"`, "since:2030-07-14T12:00:30-07:00"},
		{"America/Los_Angeles", "since:yesterday", "since:2025-03-08T00:00-08:00"},
		{"America/Los_Angeles", "since:Today until:today", "since:2025-03-09T00:00-08:00 until:2025-03-10T00:00-07:00"},
		{"America/Los_Angeles", "since:2025-03-01 until:2025-03-01", "since:2025-03-01T00:00-08:00 until:2025-03-02T00:00-08:00"},
		{"America/Los_Angeles", "since:2025-03-01 until:2025-03-03", "since:2025-03-01T00:00-08:00 until:2025-03-03T00:00-08:00"},
		{"America/Los_Angeles", "since:2025-03-09T02:30", "since:2025-03-09T03:00-07:00"},
		{"America/Los_Angeles", "since:2025-11-02T01:30", "since:2025-11-02T01:30-07:00"},
		{"America/Santiago", "since:2025-09-07", "since:2025-09-07T01:00-03:00"},
		{"Asia/Kathmandu", "since:24h until:2030-01-14T12:00-08:00 tool:a", "since:24h until:2030-01-14T12:00-08:00 tool:a"},
		{"UTC", "-since:2025-03-01", "-since:2025-03-01T00:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		query, _ := ParseQuery(c.typed)
		fixed, err := query.InZone(now, zone)
		if err != nil || fixed.String() != c.want {
			t.Errorf("%s in %s: got %s (%v), want %s", c.typed, c.zone, fixed, err, c.want)
		}
		here, _ := query.Span(now, zone)
		anywhere, _ := fixed.Span(now, time.UTC)
		if !here.Since.Equal(anywhere.Since) || !here.Until.Equal(anywhere.Until) {
			t.Errorf("%s in %s: covers %v, but as %s covers %v", c.typed, c.zone, here, fixed, anywhere)
		}
	}
}

func TestBarsFollowTheZonesClocks(t *testing.T) {
	zone, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		t.Fatal(err)
	}
	at := func(month time.Month, day int) time.Time { return time.Date(2025, month, day, 0, 0, 0, 0, zone) }
	for _, c := range []struct {
		span  Span
		width string
		bars  int
	}{
		{Span{at(3, 9), at(3, 10)}, "30-minute", 46},
		{Span{at(11, 2), at(11, 3)}, "30-minute", 50},
		{Span{at(3, 7), at(3, 12)}, "3-hour", 40},
		{Span{at(3, 1), at(4, 1)}, "1-day", 31},
		{Span{at(1, 6), at(12, 1)}, "1-week", 47},
	} {
		h := newHistogram(c.span, Span{c.span.Since, c.span.Since}, at(12, 31))
		first, last := h.Bars[0], h.Bars[len(h.Bars)-1]
		if h.Width.Name != c.width || len(h.Bars) != c.bars || !first.Since.Equal(c.span.Since) || !last.Until.Equal(c.span.Until) {
			t.Errorf("%v: got %d %s bars from %v to %v, want %d %s bars", c.span, len(h.Bars), h.Width.Name, first.Since, last.Until, c.bars, c.width)
		}
	}
}

func TestGrowingPartsCoverTheirSpanOnce(t *testing.T) {
	now := time.Now().UnixMicro()
	for _, span := range []microSpan{{0, endOfTime}, {now - 1e12, now - 1e9}, {now + 1e9, now + 1e13}, {now - 1, now}} {
		for _, way := range []direction{toOlder, toNewer} {
			parts := span.growingParts(way)
			if way == toOlder {
				slices.Reverse(parts)
			}
			reached := span.from
			for _, part := range parts {
				if part.from != reached || part.to <= part.from {
					t.Fatalf("%v is cut into %v", span, parts)
				}
				reached = part.to
			}
			if reached != span.to || len(parts) > 12 {
				t.Errorf("%v is cut into %v", span, parts)
			}
		}
	}
}
