package resp

// matchGlob matches as Redis does: byte by byte, with *, ?, [a-z], [^a-z] and \.
// [path.Match] would stop at slashes. Only the last star is ever tried again,
// which bounds the time by the product of the lengths.
func matchGlob(pattern, name string) bool {
	var starPattern, starName string
	starred := false
	for name != "" || pattern != "" {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			starPattern, starName, starred = pattern, name, true
			continue
		}
		if pattern != "" && name != "" {
			if rest, ok := matchByte(pattern, name[0]); ok {
				pattern, name = rest, name[1:]
				continue
			}
		}
		if !starred || starName == "" {
			return false
		}
		starName = starName[1:]
		pattern, name = starPattern, starName
	}
	return true
}

// matchByte matches the first element of pattern, and returns what follows it.
func matchByte(pattern string, b byte) (rest string, ok bool) {
	switch {
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		pattern = pattern[1:]
	}
	return pattern[1:], pattern[0] == b
}

func matchClass(class string, b byte) (rest string, ok bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for class != "" && class[0] != ']' {
		low, high, size := class[0], class[0], 1
		if low == '\\' && len(class) > 1 {
			low, high, size = class[1], class[1], 2
		} else if len(class) > 2 && class[1] == '-' {
			low, high, size = min(low, class[2]), max(low, class[2]), 3
		}
		ok, class = ok || low <= b && b <= high, class[size:]
	}
	return class[min(1, len(class)):], ok != negated
}
