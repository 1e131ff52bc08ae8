//go:build !linux

package testserver

import (
	"os"
	"os/exec"
	"time"
)

func unprivileged() (*account, error) { return nil, nil }

func confine(*exec.Cmd, *account) {}

func cpuTime(int) time.Duration { return 0 }

func killTree(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill() // it fails only if the process has gone already
	}
}
