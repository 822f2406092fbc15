package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// Connect opens a TCP connection and ends it at once.
func Connect(ctx context.Context, address netip.AddrPort) error {
	dialer := net.Dialer{KeepAlive: -1}
	connection, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	if err != nil {
		return err
	}
	// With a reset, a thousand probes a second leave no sockets in TIME_WAIT to fill a node's conntrack table.
	_ = connection.SetLinger(0)
	_ = connection.Close()
	return nil
}

// isLocal reports whether a probe failed before it left this process, and so says nothing about its node.
func isLocal(err error) bool {
	shortages := []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.EADDRNOTAVAIL}
	return slices.ContainsFunc(shortages, func(shortage error) bool { return errors.Is(err, shortage) })
}
