//go:build unix

package mcp

import (
	"errors"
	"net"
	"syscall"
)

// peerClosed reports whether an idle connection has anything to read, which can only be a goodbye.
// Go's sockets are non-blocking, so the look does not wait.
func peerClosed(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	var peekErr error
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	})
	return err != nil || !errors.Is(peekErr, syscall.EAGAIN)
}
