package keyfile

import (
	"slices"
	"strings"
	"testing"
)

// inBothForms reads a key from a plain list and from a column.
func inBothForms(f Format, key string, check func(got []string, err error)) {
	check(read(f, strings.NewReader(key+"\n"+key+"\n"), 1))
	f.Column = "id"
	field := `"` + strings.ReplaceAll(key, `"`, `""`) + `"`
	check(read(f, strings.NewReader("n,id\n1,"+field+"\n2,"+field), 1))
}

func TestFormattedNumbersAreNotGuessed(t *testing.T) {
	for key, advice := range map[string]string{
		"1001.0":      "--decimal-mark point to read it as 1001,",
		"-1001,00":    "--decimal-mark comma to read it as -1001,",
		"12,003":      "--decimal-mark point to read it as 12003,",
		"1.234.567":   "--decimal-mark comma to read it as 1234567,",
		"1,234.00":    "as 1234,",
		"12 003":      "as 12003,",
		"12\u202f003": "as 12003,",
		"12'003":      "as 12003,",
		"1,00,000":    "as 100000,",
		"12.000":      "point to read it as 12 or --decimal-mark comma as 12000,",
		"1.23457E+15": "lost digits",
		"1,23457E+15": "lost digits",
		"1e+06":       "lost digits",
		"1.0E7":       "lost digits",
		"１２３":         "full-width",
		"'00123":      "apostrophe",
	} {
		inBothForms(Format{}, key, func(got []string, err error) {
			if err == nil || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), "--exact") {
				t.Errorf("%s: got %q, %v; want %s", key, got, err, advice)
			}
		})
		inBothForms(Format{Exact: true}, key, func(got []string, err error) {
			if !slices.Equal(got, []string{key, key}) {
				t.Errorf("%s, exactly: got %q, %v", key, got, err)
			}
		})
	}
}

func TestKeysAsMeant(t *testing.T) {
	for _, c := range []struct {
		mark      byte
		key, want string
	}{
		{0, `="00123"`, "00123"},
		{0, `="1.0"`, "1.0"},
		{0, "192.168.100.200", "192.168.100.200"},
		{0, "1e10", "1e10"},
		{0, "3.14", "3.14"},
		{0, "1.2.0", "1.2.0"},
		{0, "+4930123456", "+4930123456"},
		{'.', "1001.0", "1001"},
		{'.', "12,000", "12000"},
		{'.', "-12,003.00", "-12003"},
		{',', "12,000", "12"},
		{',', "12.003", "12003"},
	} {
		inBothForms(Format{DecimalMark: c.mark}, c.key, func(got []string, err error) {
			if !slices.Equal(got, []string{c.want, c.want}) {
				t.Errorf("%s with mark %q: got %q, %v", c.key, c.mark, got, err)
			}
		})
	}
}
