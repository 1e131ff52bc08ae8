package cli_test

import (
	"testing"

	"github.com/doorlist-go/doorlist/internal/testing/race"
	"github.com/doorlist-go/doorlist/internal/testing/widerows"
)

func TestMemoryDoesNotFollowTraffic(t *testing.T) {
	race.Skip(t)
	if peak, err := widerows.Peak(t.Context(), "doorlist"); err != nil || peak > widerows.Limit {
		t.Errorf("the peak is %d MiB, and the limit %d; error %v", peak, widerows.Limit, err)
	}
}
