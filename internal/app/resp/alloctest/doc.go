// Package alloctest counts the allocations of package resp. That takes a build
// without the race detector, so it is kept apart from the tests that need a database.
package alloctest
