package cli

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist/bloom"
)

// A keyCount is a flag's number of keys: 1000000, 1e6, 1M or 1,000,000.
type keyCount uint64

var (
	groupedCount = regexp.MustCompile(`^[1-9]\d{0,2}([,_ ]\d{3})+$`)
	// A bare 1.000 is left out: to half the world it is a thousand.
	scaledCount = regexp.MustCompile(`^(\d+|\d+(\.\d+)?e\+?\d\d?)$`)
	countSuffix = strings.NewReplacer("k", "e3", "m", "e6", "g", "e9", "b", "e9", "t", "e12")
)

func (n *keyCount) Set(text string) error {
	text = countSuffix.Replace(strings.ToLower(strings.TrimSpace(text)))
	if groupedCount.MatchString(text) {
		text = strings.NewReplacer(",", "", "_", "", " ", "").Replace(text)
	}
	count := new(big.Rat)
	if scaledCount.MatchString(text) {
		count.SetString(text)
	}
	if !count.IsInt() || count.Sign() == 0 || count.Num().Cmp(big.NewInt(bloom.MaxCapacity)) > 0 {
		return errors.New("write a whole number from 1 to 1e12, as in 1500000, 1.5e6, 1.5M or 1,500,000")
	}
	*n = keyCount(count.Num().Uint64())
	return nil
}

func (n *keyCount) String() string { return strconv.FormatUint(uint64(*n), 10) }
func (*keyCount) Type() string     { return "count" }

// An errorRate is a flag's false-positive rate: 0.01 or 1%.
type errorRate float64

const defaultRate errorRate = 0.01

func (r *errorRate) Set(text string) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	rate, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent {
		// Rounded again, so that 0.7% is the very number that 0.007 is.
		rate, _ = strconv.ParseFloat(fmt.Sprintf("%.15g", rate/100), 64)
	}
	if err != nil || !(rate >= bloom.MinRate && rate <= bloom.MaxRate) {
		return fmt.Errorf("write a share from %v to %v or a percentage, as in 0.01 or 1%%", bloom.MinRate, bloom.MaxRate)
	}
	*r = errorRate(rate)
	return nil
}

func (r *errorRate) String() string { return percent(float64(*r)) }
func (*errorRate) Type() string     { return "rate" }

// percent spells a share as a percentage, unless that would be mostly zeros.
func percent(share float64) string {
	if share != 0 && share < 1e-5 {
		return fmt.Sprintf("%.3g", share)
	}
	return fmt.Sprintf("%.3g%%", 100*share)
}
