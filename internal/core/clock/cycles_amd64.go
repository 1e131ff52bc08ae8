//go:build !purego

package clock

import "os"

// cycles reads the time-stamp counter, and waits for nothing.
func cycles() uint64

// counterIsSteady reports whether Linux itself tells the time by the counter,
// which it does only if that never stops and agrees between cores.
func counterIsSteady() bool {
	source, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource")
	return string(source) == "tsc\n"
}
