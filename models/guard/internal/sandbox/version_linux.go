package sandbox

// LandlockVersion is the kernel's, or zero if it has none.
func LandlockVersion() int { return landlockVersion() }
