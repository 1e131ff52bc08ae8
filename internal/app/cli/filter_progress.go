package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// A filterProgress is a progress bar if standard error is a terminal, and else nothing.
type filterProgress struct{ bar *progressbar.ProgressBar }

// newFilterProgress takes a total of -1 for one that is unknown.
func newFilterProgress(cmd *cobra.Command, doing string, total int64) filterProgress {
	if !isTerminal(cmd.ErrOrStderr()) {
		return filterProgress{}
	}
	return filterProgress{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()),
		progressbar.OptionSetDescription(doing),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A bar that cannot be drawn is no reason to fail, so its errors are dropped.

func (p filterProgress) add(n int) {
	if p.bar != nil {
		_ = p.bar.Add(n)
	}
}

func (p filterProgress) finish() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}

// Write counts bytes.
func (p filterProgress) Write(b []byte) (int, error) {
	p.add(len(b))
	return len(b), nil
}
