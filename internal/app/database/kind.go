package database

import "regexp"

// Each package reads its own connection strings: these only tell them apart.
var (
	postgresForms = regexp.MustCompile(`^(jdbc:)?postgres(ql)?(\+\w+)?://|^\s*[\w-]+\s*=`)
	mysqlForms    = regexp.MustCompile(`^jdbc:(mysql|mariadb):|^(mysql2?|mariadb|trilogy)(\+\w+)?://|@(tcp[46]?|unix)[(/]`)
	// This is the Go driver's for a local MySQL. No scheme's "://" is in it.
	localMySQLForm = regexp.MustCompile(`^[^:/]+(:([^/].*)?)?@/`)
	sqliteForm     = regexp.MustCompile(`^sqlite:`)
)

// kindOf returns the kind of database that a connection string names, or "".
func kindOf(url string) string {
	switch {
	case sqliteForm.MatchString(url):
		return "sqlite"
	case postgresForms.MatchString(url):
		return "postgres"
	case mysqlForms.MatchString(url), localMySQLForm.MatchString(url):
		return "mysql"
	}
	return ""
}

// IsURL reports whether text names a database of any kind.
func IsURL(text string) bool { return kindOf(text) != "" }
