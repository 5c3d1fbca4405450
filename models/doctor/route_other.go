//go:build !linux

package doctor

func hasNoRoute() bool { return false }
