package rowfilter

import (
	"slices"
	"strings"
	"testing"
)

var accepted = map[string]string{
	" \n":                            "",
	"a IN ('pay_now', 'today_only')": "a IN ('pay_now', 'today_only')",
	"deleted_at is null":             "deleted_at IS NULL",
	"`a``b` != -1.50 and [c d]>='it''s' or not \"E\"": "(\"a`b\" <> -1.50 AND \"c d\" >= 'it''s') OR NOT \"E\"",
	"a AND (b OR c IS NOT true)":                      "a AND (b OR c IS NOT TRUE)",
	"NOT a = 1 AND b not in (1,'x',false)":            "NOT (a = 1) AND b NOT IN (1, 'x', FALSE)",
	"0 < a AND 1 <> b AND 2 >= c":                     "a > 0 AND b <> 1 AND c <= 2",
	`"null" = 'unknown; -- \' AND 状态 == 1`:            `"null" = 'unknown; -- \' AND "状态" = 1`,
}

func TestParse(t *testing.T) {
	for text, want := range accepted {
		if f, err := Parse(text); err != nil || f.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, f, err, want)
		}
	}
	f, _ := Parse("b = 1 OR NOT (a AND b IS NULL)")
	if got := f.Rename(strings.ToUpper).Columns(); !slices.Equal(got, []string{"B", "A"}) {
		t.Errorf("columns: %v", got)
	}
}

func TestWhatMayNotDependOnTheRowAloneIsRefused(t *testing.T) {
	for _, text := range []string{
		"at < now()", "at < CURRENT_DATE", "lower(a) = 'x'", "a = b", `a = "x"`, "a IN (SELECT 1)", "a = @v", "a = ?", "a = $1",
		"a = NULL", "a IN ()", "a IN (1, NULL)", "a LIKE 'x'", "a = 1; DROP TABLE t", "a = 1 -- x", "a = 1 /* x */", "a = 1e5",
		"a = 'x", "a = 'x' 'y'", "(a", "a)", "a AND", "a NOT", "a IS", "1", "1 = 1", "t.a", "a::text = 'x'", "a = '\x00'", "a = '\xff'",
		"at < 'now'", "at < '_now_'", "at < ' NOW() '", "at < 'Today 10:00'", "at < '10:00 tomorrow'", "at IN ('yesterday+02')", "'[today,)' = at",
		strings.Repeat("(", 40) + "a" + strings.Repeat(")", 40), strings.Repeat("NOT ", 40) + "a", strings.Repeat("a OR ", 1000) + "a",
	} {
		if f, err := Parse(text); err == nil {
			t.Errorf("%.50s was read as %.50s", text, f)
		}
	}
}

func TestParsePredicate(t *testing.T) {
	for text, want := range map[string]string{
		"(deleted_at IS NULL)":                            "deleted_at IS NULL",
		"(((status)::text = 'x'::text) AND (NOT hidden))": "status = 'x' AND NOT hidden",
		"((status)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[]))":  "status IN ('a', 'b')",
		"((s)::text = ANY (ARRAY[('a'::character varying)::text, ('b'::character varying)::text]))": "s IN ('a', 'b')",
		"(n <> ALL (ARRAY[1, '-2'::integer]))":                                                      "n NOT IN (1, -2)",
		"(n = ANY (ARRAY[1]))":                                                                      "n IN (1)",
		"((price > (0)::numeric) OR (kind = '1'::public.\"Kind\"))":                                 "price > 0 OR kind = '1'",
		"(at > '2020-01-01 00:00:00'::timestamp without time zone)":                                 "at > '2020-01-01 00:00:00'",
		`"users"."a" NOTNULL and (b) ISNULL AND c IN (1)`:                                           "a IS NOT NULL AND b IS NULL AND c IN (1)",
		"((at)::date = '2020-01-01'::date)":                                                         "",
		"(lower(a) = 'x'::text)":                                                                    "",
		"(a = b)":                                                                                   "",
	} {
		if f, ok := ParsePredicate(text); f.String() != want || ok != (want != "") {
			t.Errorf("%s: got %s, %t; want %s", text, f, ok, want)
		}
	}
}

func TestImplies(t *testing.T) {
	for _, c := range []struct {
		given, wanted string
		holds         bool
	}{
		{"", "k IS NOT NULL", true},
		{"", "a IS NOT NULL", false},
		{"b = 1 AND a IS NULL", "a IS NULL AND k IS NOT NULL", true},
		{"b = 1 OR a IS NULL", "a IS NULL", false},
		{"a IS NULL", "a IS NULL AND b = 1", false},
		{"a IN (2, 1)", "a IN (1, 2, 3)", true},
		{"a IN (1, 4)", "a IN (1, 2, 3)", false},
		{"a NOT IN (1, 2)", "a <> 1 AND a IS NOT NULL", true},
		{"a <> 1", "a NOT IN (1, 2)", false},
		{"NOT (a < 1 OR b)", "a >= 1 AND b = FALSE", true},
		{"a", "a = TRUE", true},
		{"NOT a IS TRUE", "NOT a", false},
		{"a IS NOT FALSE", "a IS NOT NULL", false},
		{"a = '1'", "a = 1", false},
	} {
		given, _ := Parse(c.given)
		wanted, _ := Parse(c.wanted)
		if got := given.Implies(wanted, []string{"k"}); got != c.holds {
			t.Errorf("%q implies %q: %t", c.given, c.wanted, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range accepted {
		f.Add(text)
	}
	f.Add("((s)::text <> ALL ((ARRAY['a'::character varying, '-1'::integer])::text[]))")
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := Parse(text)
		predicate, ok := ParsePredicate(text)
		if err != nil {
			filter = predicate
		} else if ok && predicate.String() != filter.String() {
			t.Errorf("%q is the filter %s, and the predicate %s", text, filter, predicate)
		}
		if !filter.Implies(filter, nil) {
			t.Errorf("%s does not imply itself", filter)
		}
		printed := filter.String()
		if len(printed) > maxLength || strings.Count(printed, "(")+strings.Count(printed, "NOT") > maxDepth {
			return
		}
		if again, err := Parse(printed); err != nil || again.String() != printed {
			t.Errorf("%s came back as %s, %v", printed, again, err)
		}
	})
}
