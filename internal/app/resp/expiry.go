package resp

import (
	"math"
	"strings"
)

// A clock is how one of the expiry commands tells time.
type clock struct {
	unit     int64 // in milliseconds
	relative bool  // counts from now, not from 1970
}

func (k clock) origin(c *conn) int64 {
	if k.relative {
		return c.view().Now()
	}
	return 0
}

// expiry is TTL and its kin.
func (k clock) expiry(c *conn, args []string) {
	const never, missing = -1, -2
	name := args[1]
	switch table, _ := c.splitRow(name); {
	case c.table(name) == nil && c.view().Expiry(name) != 0:
		c.reply.Int(int64(uint64(c.view().Expiry(name)-k.origin(c)+k.unit/2) / uint64(k.unit))) // rounding may pass the largest int64
	case c.isFilter(name):
		c.reply.Int(never)
	case table != nil:
		c.reply.Error(errRowHasNo("expiry"))
	case !c.failed(c.server.noFilters):
		c.reply.Int(missing)
	}
}

// expire is EXPIRE and its kin.
func (k clock) expire(c *conn, args []string) {
	amount, ok := parseInt(args[2])
	when, problem := parseExpireCondition(args[3:])
	switch {
	case problem != "":
	case !ok:
		problem = errInteger
	case amount > (math.MaxInt64-k.origin(c))/k.unit || amount < math.MinInt64/k.unit:
		problem = "ERR invalid expire time in " + quote(strings.ToLower(args[0])) + " command"
	}
	if problem != "" {
		c.reply.Error(problem)
		return
	}
	tx := c.write()
	if tx == nil {
		return
	}
	name, at := args[1], k.origin(c)+min(amount*k.unit, math.MaxInt64-k.origin(c)) // the clock may have moved
	if tx.Filter(name) == nil || !when.allows(tx.Expiry(name), at) {
		c.flag(false)
		return
	}
	var err error
	if at <= tx.Now() {
		_, err = tx.Delete(name)
	} else {
		err = tx.Expire(name, at)
	}
	if !c.failed(err) {
		c.flag(true)
	}
}

func (c *conn) persist(args []string) {
	switch tx := c.write(); {
	case tx == nil:
	case tx.Expiry(args[1]) == 0:
		c.flag(false)
	case !c.failed(tx.Expire(args[1], 0)):
		c.flag(true)
	}
}

type expireCondition struct{ ifNone, ifAny, ifLater, ifSooner bool }

func parseExpireCondition(options []string) (when expireCondition, problem string) {
	for _, option := range options {
		switch upper(option) {
		case "NX":
			when.ifNone = true
		case "XX":
			when.ifAny = true
		case "GT":
			when.ifLater = true
		case "LT":
			when.ifSooner = true
		default:
			return when, "ERR Unsupported option " + clip(option)
		}
	}
	switch {
	case when.ifNone && (when.ifAny || when.ifLater || when.ifSooner):
		problem = "ERR NX and XX, GT or LT options at the same time are not compatible"
	case when.ifLater && when.ifSooner:
		problem = "ERR GT and LT options at the same time are not compatible"
	}
	return when, problem
}

// allows reports whether the expiry at may replace the current one, which is 0 for never.
func (when expireCondition) allows(current, at int64) bool {
	has := current != 0
	refused := when.ifNone && has || when.ifAny && !has || when.ifLater && (!has || at <= current) || when.ifSooner && has && at >= current
	return !refused
}
