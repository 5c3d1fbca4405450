// Package ratelimit counts events per key over a sliding window. Unlike a token
// bucket, it never admits more than the stated number in any one period.
package ratelimit

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

// Window admits at most a fixed number of events per key in any period. It counts per process.
type Window struct {
	limit  int
	period time.Duration

	mu      sync.Mutex
	events  map[string][]time.Time
	sweptAt time.Time
}

// New returns a window of limit events per period.
func New(limit int, period time.Duration) *Window {
	return &Window{limit: limit, period: period, events: map[string][]time.Time{}}
}

// Take counts one event. If the key is at its limit, it counts nothing and returns how long to wait.
func (w *Window) Take(key string, now time.Time) (wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	start := now.Add(-w.period)
	if w.sweptAt.Before(start) {
		maps.DeleteFunc(w.events, func(_ string, times []time.Time) bool { return !times[len(times)-1].After(start) })
		w.sweptAt = now
	}
	times, wait := w.since(key, start)
	if wait == 0 {
		w.events[key] = append(times, now)
	}
	return wait
}

// Wait returns what Take would, and counts nothing.
func (w *Window) Wait(key string, now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, wait := w.since(key, now.Add(-w.period))
	return wait
}

func (w *Window) since(key string, start time.Time) (times []time.Time, wait time.Duration) {
	times = w.events[key]
	for len(times) > 0 && !times[0].After(start) {
		times = times[1:]
	}
	if len(times) >= w.limit {
		return times, times[0].Sub(start)
	}
	return times, 0
}

// Refund takes back the key's latest event.
func (w *Window) Refund(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if times := w.events[key]; len(times) > 1 {
		w.events[key] = times[:len(times)-1]
	} else {
		delete(w.events, key)
	}
}

// Machine is the key under which a network address is counted. One machine has all of an IPv6 /64.
func Machine(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil && ip.Unmap().Is6() {
		return netip.PrefixFrom(ip, 64).Masked().String()
	}
	return address
}
