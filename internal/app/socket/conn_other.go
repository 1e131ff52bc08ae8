//go:build !linux

package socket

import "net"

// Tune returns conn.
func Tune(conn net.Conn) net.Conn { return conn }

// WriteNow writes nothing: there is no portable way to write without waiting.
func WriteNow(net.Conn, []byte) int { return 0 }

// Delivered returns 0: there is no portable way to know.
func Delivered(net.Conn) uint64 { return 0 }
