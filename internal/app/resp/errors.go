package resp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/adapter/ratelimit"
	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

// These are word for word those of Redis and RedisBloom: clients match on them.
const (
	errNoAuth    = "NOAUTH Authentication required."
	errSyntax    = "ERR syntax error"
	errInteger   = "ERR value is not an integer or out of range"
	errNotFound  = "ERR not found"
	errExists    = "ERR item exists"
	errWrongType = "WRONGTYPE Operation against a key holding the wrong kind of value"
)

// maxEcho is how much of a client's text an error repeats.
const maxEcho = 128

// unavailable begins the reply to a lookup that cannot be answered. phpredis
// returns false for an error that begins with ERR, as it does for nil.
const unavailable = "UNAVAILABLE "

// describe returns the reply for an error of the store.
func describe(err error) string { return describeAs("ERR ", err) }

// describeLookup returns the reply for an error that must not read as "not found".
func describeLookup(err error) string { return describeAs(unavailable, err) }

// describeAs uses code for an error that has none of its own.
func describeAs(code string, err error) string {
	_, limited := errors.AsType[*ratelimit.Error](err)
	switch {
	case errors.Is(err, filterstore.ErrExists):
		return errExists
	case errors.Is(err, filterstore.ErrFull):
		return "ERR non scaling filter is full"
	case errors.Is(err, filterstore.ErrMemory):
		code = "OOM "
	case errors.Is(err, filterstore.ErrLoading):
		code = "UNAVAILABLE "
	case errors.Is(err, filterstore.ErrDisk):
		code = "MISCONF "
	case errors.Is(err, doorlist.ErrInvalidKey):
		code = "INVALIDKEY "
	case errors.Is(err, doorlist.ErrTooManyRows):
		code = "TOOMANYROWS "
	case errors.Is(err, doorlist.ErrOverloaded):
		code = "OVERLOADED "
	case limited:
		code = "RATELIMITED "
	}
	return code + err.Error()
}

func clip(text string) string  { return text[:min(len(text), maxEcho)] }
func quote(text string) string { return "'" + clip(text) + "'" }

func wrongArity(name string) string {
	return "ERR wrong number of arguments for " + quote(strings.ToLower(name)) + " command"
}

func unknownCommand(args []string) string {
	if len(args) == 1 {
		return "ERR unknown command " + quote(args[0])
	}
	var rest strings.Builder
	for _, arg := range args[1:] {
		if rest.Len() >= maxEcho {
			break
		}
		rest.WriteString(quote(arg) + " ")
	}
	return fmt.Sprintf("ERR unknown command %s, with args beginning with: %s", quote(args[0]), &rest)
}

func unknownSubcommand(args []string) string {
	return fmt.Sprintf("ERR unknown subcommand %s. doorlist has only some of those of %s.", quote(args[1]), upper(args[0]))
}

func unknownName(name string) string {
	return unavailable + quote(name) + " is neither a guarded table nor a filter: check its spelling, or make the filter with BF.RESERVE"
}
