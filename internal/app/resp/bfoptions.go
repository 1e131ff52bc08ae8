package resp

import (
	"math"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist/internal/app/filterstore"
)

// The defaults, limits and error texts here are RedisBloom's.
const (
	defaultExpansion = 2
	maxExpansion     = 32768
	maxCapacity      = 1 << 30
	maxRate          = 0.25 // a higher one is taken as this
)

func defaultSpec() filterstore.Spec {
	return filterstore.Spec{Capacity: 100, Rate: 0.01, Expansion: defaultExpansion}
}

func parseRate(text string) (rate float64, isNumber, inRange bool) {
	rate, err := strconv.ParseFloat(text, 64)
	isNumber = err == nil && !math.IsNaN(rate) && !strings.Contains(text, "_") // which only Go allows between digits
	return min(rate, maxRate), isNumber, isNumber && rate > 0 && rate < 1
}

func parseCount(text string, low, high int64) (count uint64, isNumber, inRange bool) {
	n, ok := parseInt(text)
	return uint64(n), ok, ok && n >= low && n <= high
}

// parseReserve reads: BF.RESERVE key rate capacity [[EXPANSION] n] [NONSCALING].
func parseReserve(args []string) (spec filterstore.Spec, problem string) {
	if len(args) > 7 {
		return spec, wrongArity(args[0])
	}
	var isNumber, inRange bool
	if spec.Rate, isNumber, inRange = parseRate(args[2]); !isNumber {
		return spec, "ERR bad error rate"
	} else if !inRange {
		return spec, "ERR error rate must be in the range (0.000000, 1.000000)"
	}
	if spec.Capacity, isNumber, inRange = parseCount(args[3], 1, maxCapacity); !isNumber {
		return spec, "ERR bad capacity"
	} else if !inRange {
		return spec, "ERR capacity must be in the range [1, 1073741824]"
	}
	spec.Expansion, problem = parseGrowth(args[4:])
	return spec, problem
}

func parseGrowth(options []string) (expansion uint64, problem string) {
	var given, nonScaling bool
	for i := 0; i < len(options); i++ {
		_, bare := parseInt(options[i])
		switch {
		case is(options[i], "NONSCALING"):
			nonScaling = true
			continue
		case is(options[i], "EXPANSION"):
			if i++; i == len(options) {
				return 0, "ERR no expansion"
			}
		case !bare || i > 0:
			return 0, "ERR unknown option " + quote(options[i]) + ": BF.RESERVE takes EXPANSION and NONSCALING"
		}
		var isNumber, inRange bool
		if expansion, isNumber, inRange = parseCount(options[i], 0, maxExpansion); !isNumber {
			return 0, "ERR bad expansion"
		} else if !inRange {
			return 0, "ERR expansion must be in the range [0, 32768]"
		}
		given = true
	}
	switch {
	case nonScaling && expansion > 0:
		return 0, "Nonscaling filters cannot expand"
	case nonScaling || given:
		return expansion, ""
	}
	return defaultExpansion, ""
}

// An insertion is what BF.ADD, BF.MADD or BF.INSERT asks.
type insertion struct {
	items    []string
	single   bool             // the reply is not an array
	spec     filterstore.Spec // if the filter has to be made
	reserves bool             // a capacity was given, so a new filter is meant
	noCreate bool
}

// parseInsert reads: BF.INSERT key [CAPACITY n] [ERROR rate] [EXPANSION n]
// [NOCREATE] [NONSCALING] ITEMS item...
func parseInsert(args []string) (in insertion, problem string) {
	in.spec = defaultSpec()
	nonScaling := false
	for rest := args[2:]; len(rest) > 0 && problem == ""; rest = rest[1:] {
		switch option := upper(rest[0]); option {
		case "NOCREATE":
			in.noCreate = true
		case "NONSCALING":
			nonScaling = true
		case "ITEMS":
			if in.items = rest[1:]; len(in.items) == 0 {
				return in, wrongArity(args[0])
			}
			if nonScaling {
				in.spec.Expansion = 0
			}
			return in, ""
		case "CAPACITY", "ERROR", "EXPANSION":
			if rest = rest[1:]; len(rest) == 0 {
				return in, wrongArity(args[0])
			}
			problem = in.set(option, rest[0])
		default:
			problem = "Unknown argument received"
		}
	}
	if problem == "" {
		problem = wrongArity(args[0])
	}
	return in, problem
}

func (in *insertion) set(option, value string) (problem string) {
	var ok bool
	switch option {
	case "CAPACITY":
		in.spec.Capacity, _, ok = parseCount(value, 1, maxCapacity)
		in.reserves, problem = true, "Bad capacity"
	case "ERROR":
		in.spec.Rate, _, ok = parseRate(value)
		problem = "Bad error rate"
	default:
		in.spec.Expansion, _, ok = parseCount(value, 0, maxExpansion)
		problem = "Bad expansion"
	}
	if ok {
		return ""
	}
	return problem
}
