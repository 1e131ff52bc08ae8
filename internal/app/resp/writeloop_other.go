//go:build !linux

package resp

// A writeLoop needs epoll. Without it, each connection's goroutine waits for its own commits.
type writeLoop struct{}

func (*writeLoop) host(*conn) {}
