//go:build !unix

package resp

func cpuInfo() []string { return nil }
