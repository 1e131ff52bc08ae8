package redisnode

import (
	"cmp"
	"fmt"
	"strings"
)

const defaultPrefix = "doorlist:"

// Prefix returns what begins every key and channel, given the option of that name.
func Prefix(option string) (string, error) {
	if strings.ContainsAny(option, "{}") {
		return "", fmt.Errorf("the Redis prefix %q has a brace, which would choose the hash slot: remove it", option)
	}
	return cmp.Or(option, defaultPrefix), nil
}

// Qualify returns a name that differs under each prefix, and is unchanged under the default.
func Qualify(prefix, name string) string {
	if prefix == defaultPrefix {
		return name
	}
	return "{" + prefix + "}" + name
}
