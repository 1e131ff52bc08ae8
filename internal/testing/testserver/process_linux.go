package testserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func unprivileged() (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	var a account
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &a.uid, &a.gid)
	return &a, err
}

func confine(cmd *exec.Cmd, owner *account) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if owner != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(owner.uid), Gid: uint32(owner.gid)}
	}
}

// killTree kills a process and its children. A process group would not do: each
// of PostgreSQL's children leads a session of its own. It waits for them, since
// PostgreSQL does not start while one still holds its shared memory.
func killTree(pid int) {
	// The errors all mean that a process has gone already.
	_ = syscall.Kill(pid, syscall.SIGSTOP) // so that it forks no more
	for {
		state, _ := status(pid)
		children := livingChildren(pid)
		if stoppedOrGone := strings.ContainsAny(state, "TtZX"); stoppedOrGone && len(children) == 0 {
			break
		}
		for _, child := range children {
			_ = syscall.Kill(child, syscall.SIGKILL)
		}
		time.Sleep(time.Millisecond)
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
}

// livingChildren goes through all processes: not every kernel lists a process's children.
func livingChildren(pid int) (children []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if other, err := strconv.Atoi(entry.Name()); err == nil {
			if state, parent := status(other); parent == pid && state != "Z" {
				children = append(children, other)
			}
		}
	}
	return children
}

// cpuTime adds up the threads of a process and its children. Those that have ended do not count.
func cpuTime(pid int) (total time.Duration) {
	for _, process := range append(livingChildren(pid), pid) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", process))
		for _, thread := range threads {
			var ran time.Duration
			stat, _ := os.ReadFile(thread)
			_, _ = fmt.Sscan(string(stat), &ran)
			total += ran
		}
	}
	return total
}

// status returns a process's state, which is X if it has gone, and its parent.
func status(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	if _, err := fmt.Sscan(string(afterName), &state, &parent); err != nil {
		return "X", 0
	}
	return state, parent
}
