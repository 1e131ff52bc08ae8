package resp

import (
	"strconv"
	"strings"
)

// parseInt is as strict as Redis: no plus sign and no leading zero.
func parseInt(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}

// is ignores the case of ASCII letters alone, as Redis does. The others that
// Unicode folds to one, such as "ſ", are longer than it.
func is(word, keyword string) bool {
	return len(word) == len(keyword) && strings.EqualFold(word, keyword)
}

// upper returns word in upper case, or "" if it can be no keyword.
func upper(word string) string {
	const longest = 32
	if len(word) > longest || strings.ContainsFunc(word, func(r rune) bool { return r > '~' }) {
		return ""
	}
	return strings.ToUpper(word)
}
