// Package torture is a test and nothing else. Writers change a table on a real
// server while faults strike, and every answer of several guards is checked
// against the history of commits.
//
//	go test ./internal/testing/torture                                a few faults each, on a small table
//	go test ./internal/testing/torture -faults .                      every fault once, in every scenario
//	go test ./internal/testing/torture -v -timeout 1h -long           1M rows, 1M lookups and 100 faults each
//	go test ./internal/testing/torture -run Torture/mysql -seed 7     one database, with the choices of an earlier run
//
// The seed fixes the order of the faults and each worker's choices, but not how
// the workers interleave.
package torture
