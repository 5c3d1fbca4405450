//go:build !linux && !darwin

package models

// freeBytes is not known here, so a full disk shows at the first write that fails.
func freeBytes(string) (free uint64, known bool) { return 0, false }
