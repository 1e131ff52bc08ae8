package wire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Any of spaces may come between words, but only blanks end one.
const (
	blanks = " \t\r"
	spaces = blanks + "\v\f"
)

var errQuotes = errors.New("unbalanced quotes in request")

// parseInline reads a command as typed into telnet: a line of words.
func (p *Parser) parseInline(text string) ([]string, int, error) {
	text = text[:min(len(text), MaxInline)]
	newline := strings.IndexByte(text[p.checked:], '\n')
	if newline < 0 {
		if p.checked = len(text); p.checked == MaxInline {
			return nil, 0, fmt.Errorf("an inline command is over the limit of %d bytes", MaxInline)
		}
		return nil, 0, nil
	}
	size := p.checked + newline + 1
	p.checked = 0

	line := strings.TrimRight(strings.TrimLeft(text[:size-1], spaces), blanks)
	if isHTTP(line) {
		return nil, 0, ErrHTTP
	}
	p.args = p.args[:0]
	for line != "" {
		word, rest, err := cutWord(line)
		if err != nil {
			return nil, 0, err
		}
		p.args, line = append(p.args, word), strings.TrimLeft(rest, spaces)
	}
	return p.args, size, nil
}

// isHTTP knows a request line, whatever its method, and the two lines that Redis
// knows: any POST, and a Host header.
func isHTTP(line string) bool {
	const host = "host:"
	firstWord, rest, _ := strings.Cut(line, " ")
	lastSpace := strings.LastIndexByte(rest, ' ')
	return lastSpace >= 0 && strings.HasPrefix(rest[lastSpace+1:], "HTTP/") ||
		strings.EqualFold(firstWord, "POST") || strings.EqualFold(line[:min(len(line), len(host))], host)
}

// cutWord cuts the first word off line. Quotes are those of redis-cli.
func cutWord(line string) (word, rest string, err error) {
	start := strings.IndexAny(line, blanks+`"'`)
	if start < 0 {
		return line, "", nil
	}
	quote := line[start]
	if quote != '"' && quote != '\'' {
		return line[:start], line[start:], nil
	}
	text := []byte(line[:start])
	for rest = line[start+1:]; rest != "" && rest[0] != quote; {
		char, size := unescape(rest, quote)
		text, rest = append(text, char), rest[size:]
	}
	if rest == "" || len(rest) > 1 && !strings.Contains(spaces, rest[1:2]) {
		return "", "", errQuotes
	}
	return string(text), rest[1:], nil
}

// unescape returns the first character of quoted text, and the bytes that spell it.
func unescape(text string, quote byte) (char byte, size int) {
	if text[0] != '\\' || len(text) < 2 || quote == '\'' && text[1] != quote {
		return text[0], 1
	}
	if text[1] == 'x' && len(text) >= 4 {
		if n, err := strconv.ParseUint(text[2:4], 16, 8); err == nil {
			return byte(n), 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
