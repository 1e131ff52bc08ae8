//go:build !linux

package testserver

import (
	"os"
	"os/exec"
)

func unprivileged() (*account, error) { return nil, nil }

func confine(*exec.Cmd, *account) {}

func killTree(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill() // it fails only if the process has gone already
	}
}
