package web

import (
	"testing"
	"time"
)

func TestTheDemosWeekHasEveryEventWheneverItStarts(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		berlin = time.UTC // the system has no zones
	}
	first := time.Date(2027, time.March, 26, 0, 5, 0, 0, berlin) // the clocks change two days later
	for now := first; now.Before(first.AddDate(0, 0, 9)); now = now.Add(67 * time.Minute) {
		var ended time.Time
		cards, bans := 0, 0
		scenes := pastScenes(now)
		for _, scene := range scenes {
			if scene.at.Before(ended) {
				t.Fatalf("from %s: the scene at %s begins before the last one ends", now, scene.at)
			}
			steps := time.Duration(len(scene.calls)+1)*scene.pause + time.Duration(len(scene.verdicts))*verdictPause
			ended = scene.at.Add(steps)
			cards += min(len(scene.verdicts), 1)
			bans += min(len(scene.ban), 1)
		}
		if ended.After(now) || now.Sub(scenes[0].at) < 6*24*time.Hour || cards != 3 || bans != 1 {
			t.Fatalf("from %s: it runs from %s to %s, with %d cards and %d bans", now, scenes[0].at, ended, cards, bans)
		}
	}
}

func TestAMomentIsDatedByTheMarkBeforeIt(t *testing.T) {
	t.Parallel()
	marks := storyMarks{{time.Unix(1000, 0), time.Unix(100, 0)}, {time.Unix(1010, 0), time.Unix(500, 0)}}
	for moment, want := range map[int64]int64{998: 98, 1000: 100, 1009: 109, 1010: 500, 1030: 520} {
		if got := marks.dated(time.Unix(moment, 0)).Unix(); got != want {
			t.Errorf("%d is dated %d, want %d", moment, got, want)
		}
	}
}
