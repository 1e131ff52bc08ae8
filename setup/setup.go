// Package setup describes what a database needs before its tables can be
// guarded. Packages mysql, postgres and sqlite report in these terms, and the
// commands "doorlist doctor" and "doorlist setup" print them.
package setup

import (
	"fmt"
	"slices"
	"strings"
)

// A Finding is the outcome of one read-only check.
type Finding struct {
	// Check names what was looked at, such as "binlog format".
	Check string
	// Severity says whether the table can be guarded.
	Severity Severity
	// Detail says what was found and, for a problem, why it matters.
	Detail string
	// Fix mends a problem. It is a sentence, or else SQL or a shell command that can
	// be pasted whole: a statement a line, with any prose as comments. A statement
	// that is right only in some cases is a comment too.
	Fix string
	// ServerWide marks a problem that keeps every table of the database from
	// being followed, such as a setting or a missing right.
	ServerWide bool
}

// Severity grades a [Finding].
type Severity uint8

// The severities.
const (
	OK      Severity = iota
	Warning          // the promises hold, at a cost
	Problem          // the table cannot be guarded
)

// Refusal returns the problems among findings as a [RefusalError], or nil if there are none.
func Refusal(findings []Finding) error {
	problems := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Severity != Problem })
	if len(problems) == 0 {
		return nil
	}
	return &RefusalError{problems}
}

// A RefusalError says why a table cannot be followed until an operator acts.
type RefusalError struct{ Problems []Finding }

func (e *RefusalError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, f := range e.Problems {
		fix := " " + f.Fix
		if strings.Contains(f.Fix, "\n") {
			fix = strings.ReplaceAll("\n"+f.Fix, "\n", "\n    ")
		}
		lines[i] = fmt.Sprintf("%s: %s\n  fix:%s", f.Check, f.Detail, fix)
	}
	return strings.Join(lines, "\n")
}

// ServerWide reports whether no other table of the database can be followed either.
func (e *RefusalError) ServerWide() bool {
	return slices.ContainsFunc(e.Problems, func(f Finding) bool { return f.ServerWide })
}

// A Plan is a change to the user's schema that has not been made yet.
type Plan struct {
	// Notes say what the change costs the application, for reading beforehand.
	Notes []string
	// Statements is the SQL, in order. It is empty if there is nothing to do.
	Statements []string
}

// LogStreams counts the streams of a server's log, to tell when a fleet would help.
type LogStreams struct {
	// Open is how many look like doorlist's.
	Open int
	// Free is how many more the server allows, if it is Limited.
	Free    int
	Limited bool
}
