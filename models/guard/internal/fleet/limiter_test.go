package fleet

import (
	"slices"
	"testing"
)

func TestEachUserLeavesPlacesForOthers(t *testing.T) {
	t.Parallel()
	for limit, want := range map[int][]int{64: {48, 12, 3, 1}, 10: {8, 1, 1, 0}, 2: {1, 1, 0, 0}, 1: {1, 0, 0, 0}} {
		p := &places{held: map[string]int{}}
		var got []int
		for _, user := range []string{"a", "b", "c", "d"} {
			for range limit {
				p.takeOrQueue(user, limit)
			}
			got = append(got, p.held[user])
		}
		if !slices.Equal(got, want) {
			t.Errorf("of %d places, four users who each ask for all get %v, want %v", limit, got, want)
		}
	}
}

func TestAFreedPlaceGoesToTheUserWhoHoldsFewest(t *testing.T) {
	t.Parallel()
	p := &places{held: map[string]int{}}
	for _, user := range []string{"a", "a", "b"} {
		p.takeOrQueue(user, 3)
	}
	earlier, later := p.takeOrQueue("a", 3), p.takeOrQueue("c", 3)
	p.release("b")
	if p.leaveQueue(later) || !p.leaveQueue(earlier) {
		t.Errorf("the places are held as %v", p.held)
	}
}
