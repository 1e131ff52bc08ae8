// Package rowstest tests each shape of lookup, on each kind of database. It
// is apart from the sources so that none of their tests imports another's driver.
package rowstest
