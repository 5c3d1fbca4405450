package mcp

import "net"

// peerClosed cannot look without waiting on Windows, so net/http's own reader has to notice.
func peerClosed(net.Conn) bool { return false }
