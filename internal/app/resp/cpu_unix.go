//go:build unix

package resp

import (
	"fmt"
	"syscall"
)

// cpuInfo returns the lines of INFO's CPU section.
func cpuInfo() []string {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return nil
	}
	return []string{
		fmt.Sprintf("used_cpu_sys:%d.%06d", usage.Stime.Sec, usage.Stime.Usec),
		fmt.Sprintf("used_cpu_user:%d.%06d", usage.Utime.Sec, usage.Utime.Usec),
	}
}
