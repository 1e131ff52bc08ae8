package doorlist

import (
	"errors"
	"slices"
	"testing"
)

func TestJoinedListIsBoundedAndSharesNothing(t *testing.T) {
	joiner, err := newListJoiner([]*Guard[int, []int]{{config: Config[int, []int]{MaxRows: 3}}})
	if err != nil {
		t.Fatal(err)
	}
	part := func(rows []int) shardPart[int, []int] {
		return shardPart[int, []int]{answer: answer[int, []int]{row: &entry[int, []int]{Value: rows}, tier: TierLocal}}
	}
	cached := []int{1, 0, 0}
	parts := []shardPart[int, []int]{part(cached[:1]), part([]int{2, 3}), part([]int{4})}
	if a := joinLists(joiner, parts[:2], parts[0].answer); !slices.Equal(a.row.Value, []int{1, 2, 3}) || cached[1] != 0 {
		t.Errorf("got %v, and the cached list is %v", a.row.Value, cached)
	}
	if a := joinLists(joiner, parts, parts[0].answer); !errors.Is(a.err, ErrTooManyRows) {
		t.Errorf("got %+v", a)
	}
}
