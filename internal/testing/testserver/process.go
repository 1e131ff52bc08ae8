package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// StartTimeout allows for crash recovery on a heavily loaded machine.
const StartTimeout = 2 * time.Minute

// A Dir is a temporary directory for one server, whose programs run in it.
type Dir struct {
	Path  string
	owner *account // nil for the current user
}

// NewDir makes a directory whose programs run as the current user.
func NewDir(name string) (*Dir, error) {
	path, err := os.MkdirTemp("", "doorlist-"+name+"-")
	if err != nil {
		return nil, err
	}
	return &Dir{Path: path}, nil
}

// NewUnprivilegedDir is [NewDir] for programs that refuse to run as root: under
// root they run as "nobody", who must be able to reach them.
func NewUnprivilegedDir(name string) (*Dir, error) {
	owner, err := unprivileged()
	if err != nil {
		return nil, err
	}
	d, err := NewDir(name)
	if err != nil {
		return nil, err
	}
	d.owner = owner
	return d, d.own(d.Path)
}

// Join returns the path of a file in the directory.
func (d *Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// WriteFile writes a file that only the directory's programs can read.
func (d *Dir) WriteFile(name string, data []byte) error {
	if err := os.WriteFile(d.Join(name), data, 0o600); err != nil {
		return err
	}
	return d.own(d.Join(name))
}

// Run runs a program to its end. An error holds the program's output.
func (d *Dir) Run(ctx context.Context, program string, args ...string) error {
	if out, err := d.command(ctx, program, args).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// Remove deletes the directory.
func (d *Dir) Remove() error { return os.RemoveAll(d.Path) }

func (d *Dir) own(path string) error {
	if d.owner == nil {
		return nil
	}
	return os.Chown(path, d.owner.uid, d.owner.gid)
}

func (d *Dir) command(ctx context.Context, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = d.Path
	confine(cmd, d.owner)
	return cmd
}

type account struct{ uid, gid int }

// A Process is a server that can be killed and started again. On Linux it dies
// with the process that started it.
type Process struct {
	Dir     *Dir
	Program string
	Args    []string
	// Ready returns nil once the server answers.
	Ready func(ctx context.Context) error

	mu     sync.Mutex
	pid    int
	exited chan struct{} // nil while the server is stopped
}

// Start starts the server and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	exited, err := p.spawn()
	if err != nil {
		return fmt.Errorf("starting %s: %w", p.Program, err)
	}
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	for {
		if err = p.Ready(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
			err = errors.New("it exited")
		case <-ctx.Done():
		}
		p.Kill()
		return fmt.Errorf("starting %s: %w\n%s", p.Program, err, p.Log())
	}
}

func (p *Process) spawn() (<-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exited != nil {
		return nil, errors.New("it is already running")
	}
	log, err := os.OpenFile(p.Dir.Join("output.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := p.Dir.command(context.Background(), p.Program, p.Args)
	cmd.Stdout, cmd.Stderr = log, log

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal is sent when the starting thread ends, so
		// this goroutine keeps its thread for as long as the server runs.
		runtime.LockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // a killed server has no useful status
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.pid, p.exited = cmd.Process.Pid, exited
	return exited, nil
}

// CPU returns the processor time that the server has used. It is 0 except on Linux.
func (p *Process) CPU() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cpuTime(p.pid)
}

// PeakMemory returns the most bytes that the server has had in memory. It works only on Linux.
func (p *Process) PeakMemory() (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return PeakMemory(p.pid)
}

// PeakMemory is [Process.PeakMemory] for any process.
func PeakMemory(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10, err
}

// Signal sends a signal to the server's main process.
func (p *Process) Signal(sig os.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exited == nil {
		return fmt.Errorf("%s is not running", p.Program)
	}
	process, err := os.FindProcess(p.pid)
	if err != nil {
		return err
	}
	defer process.Release() //nolint:errcheck // it frees a handle
	return process.Signal(sig)
}

// Kill ends the server and its children as "kill -9" does, and waits for it.
// Its files stay, so that Start recovers from them.
func (p *Process) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exited == nil {
		return
	}
	select {
	case <-p.exited:
	default:
		killTree(p.pid)
		<-p.exited
	}
	p.exited = nil
}

// Restart kills the server and starts it again.
func (p *Process) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// Close kills the server and deletes its directory.
func (p *Process) Close() error {
	p.Kill()
	return p.Dir.Remove()
}

// Log returns the end of the server's output.
func (p *Process) Log() string {
	out, err := os.ReadFile(p.Dir.Join("output.log"))
	if err != nil {
		return err.Error()
	}
	return string(out[max(0, len(out)-4096):])
}
