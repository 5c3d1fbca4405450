package models

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Limits bound what one request or connection may cost.
type Limits struct {
	RequestBytes       int
	BodyTimeout        time.Duration // for a request's body to arrive, besides the time that its size earns
	JSONDepth          int
	ResultBytes        int
	InFlightBytes      int           // of all large requests and results at once
	CallTimeout        time.Duration // without progress
	KeepAlive          time.Duration // between the bytes that keep a quiet response open
	TrailPayloadBytes  int
	ToolsPerConnection int
	DocumentBytes      int // of an OpenAPI document
	SQLRows            int
	PersonalProcesses  int           // of one connection
	OpenCards          int           // of one user
	SiteRequests       int           // to published sites, from one address in a minute
	GrantAge           time.Duration // the longest that a member can grant
	IdleTimeout        time.Duration // before an unused upstream process is stopped
}

// DefaultLimits are the limits that hold unless the operator sets others.
func DefaultLimits() Limits {
	return Limits{
		RequestBytes:       4 << 20,
		BodyTimeout:        30 * time.Second,
		JSONDepth:          64,
		ResultBytes:        16 << 20,
		InFlightBytes:      256 << 20,
		CallTimeout:        120 * time.Second,
		KeepAlive:          10 * time.Second,
		TrailPayloadBytes:  64 << 10,
		ToolsPerConnection: 5000,
		DocumentBytes:      32 << 20,
		SQLRows:            1000,
		PersonalProcesses:  32,
		OpenCards:          50,
		SiteRequests:       240,
		GrantAge:           90 * 24 * time.Hour,
		IdleTimeout:        10 * time.Minute,
	}
}

// ByteSize is a number of bytes that people write as 512, 64KiB or 4MiB.
type ByteSize int

var byteUnits = []struct {
	suffix string
	size   ByteSize
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}}

// String writes the size in the largest unit that divides it.
func (b ByteSize) String() string {
	for _, unit := range byteUnits {
		if b%unit.size == 0 {
			return fmt.Sprintf("%d %s", b/unit.size, unit.suffix)
		}
	}
	return fmt.Sprintf("%d bytes", int(b))
}

// UnmarshalText reads a positive size.
func (b *ByteSize) UnmarshalText(text []byte) error {
	number, scale := string(text), ByteSize(1)
	for _, unit := range byteUnits {
		if rest, found := strings.CutSuffix(number, unit.suffix); found {
			number, scale = strings.TrimSpace(rest), unit.size
		}
	}
	count, err := strconv.ParseInt(number, 10, 32)
	if err != nil || count <= 0 {
		return fmt.Errorf("%q is not a size such as 512, 64KiB or 4MiB", text)
	}
	*b = ByteSize(count) * scale
	return nil
}
