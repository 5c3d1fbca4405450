//go:build !linux

package sandbox

// LandlockVersion is zero, since only Linux has it.
func LandlockVersion() int { return 0 }
