package filterstore

import (
	"fmt"
	"slices"

	"github.com/doorlist-go/doorlist/bloom"
	"github.com/doorlist-go/doorlist/internal/app/filterstore/dump"
)

const (
	// maxStages bounds a filter's growth, since a lookup reads every stage.
	maxStages = dump.MaxStages

	// stageOverhead is charged for the bookkeeping around a stage's bits, so that
	// the memory limit also bounds a great many tiny filters.
	stageOverhead = 256
)

// A Spec describes a filter.
type Spec struct {
	// Capacity is the number of items that the first stage takes.
	Capacity uint64
	// Rate bounds the false-positive rate of all stages together. No stage goes
	// below [bloom.MinRate].
	Rate float64
	// Expansion is how many times larger each stage is than the last. With
	// zero there is only one.
	Expansion uint64
}

// A Filter is a chain of Bloom filters, its stages, of which the last takes new
// items. It may be used only while the [View] or [Tx] that returned it is open.
//
// It is not a [bloom.Scalable] because its growth is chosen by the user, has to
// be approved against the memory limit, and must repeat exactly on replay.
type Filter struct {
	spec   Spec
	seed   uint64
	stages []stage // only ever extended
	items  uint64

	classic dump.Chain // the options and expansion of a filter from RedisBloom
	missing uint64     // bytes of its dump that have yet to arrive

	// These follow from the stages.
	capacity, lastCapacity, size uint64
}

// A stage is a [bloom.Filter] or a [classicStage]. A filter's are all of one kind.
type stage interface {
	HasString(item string) bool
	HasStrings(items []string, found []bool)
	InsertString(item string) bool
	AddStrings(items []string)

	Size() uint64
	Line(i uint64) bloom.Probe
	AddLine(line bloom.Probe)
}

// Info describes a filter.
type Info struct {
	Capacity, Size, Stages, Items, Expansion uint64
}

// Info returns the filter's figures.
func (f *Filter) Info() Info {
	return Info{f.capacity, f.size, uint64(len(f.stages)), f.items, f.spec.Expansion}
}

// Has reports whether item may have been added. False is certain.
func (f *Filter) Has(item string) bool { return f.missing > 0 || anyHas(f.stages, item) }

func anyHas(stages []stage, item string) bool {
	for _, stage := range slices.Backward(stages) { // the newest holds the most
		if stage.HasString(item) {
			return true
		}
	}
	return false
}

// HasMany sets found[i] to Has(items[i]).
func (f *Filter) HasMany(items []string, found []bool) {
	if len(items) == 1 { // a batch's scratch space would double an idle connection's stack
		found[0] = f.Has(items[0])
		return
	}
	f.last().HasStrings(items, found)
	if older := f.older(); len(older) > 0 || f.missing > 0 {
		for i, item := range items {
			found[i] = found[i] || f.missing > 0 || anyHas(older, item)
		}
	}
}

func (f *Filter) last() stage     { return f.stages[len(f.stages)-1] }
func (f *Filter) older() []stage  { return f.stages[:len(f.stages)-1] }
func (f *Filter) full() bool      { return f.items >= f.capacity }
func (f *Filter) isClassic() bool { return f.classic.Options != 0 }

func (f *Filter) nextStage() bloom.Plan { return f.planStage(uint64(len(f.stages))+1, f.lastCapacity) }

// planStage plans stage n, from 1. It gets 1/(n(n+1)) of the rate: those
// shares sum to 1, and shrink far more slowly than halves would.
func (f *Filter) planStage(n, previousCapacity uint64) bloom.Plan {
	plan := bloom.Plan{Capacity: f.spec.Capacity, Rate: f.spec.Rate, Seed: f.seed + n}
	if n > 1 {
		plan.Capacity = min(previousCapacity*f.spec.Expansion, bloom.MaxCapacity)
	}
	if f.spec.Expansion > 0 {
		plan.Rate /= float64(n * (n + 1))
	}
	plan.Rate = max(plan.Rate, bloom.MinRate)
	return plan
}

// grow adds a stage, unless that would take more than room bytes.
func (f *Filter) grow(room uint64) error {
	switch {
	case len(f.stages) > 0 && f.spec.Expansion == 0:
		return ErrFull
	case len(f.stages) == maxStages:
		return fmt.Errorf("the filter has grown %d times, which is the limit: reserve one with a larger capacity or expansion", maxStages)
	}
	if f.isClassic() {
		shape := f.last().(*classicStage).next(f.spec.Expansion)
		err := checkRoom(shape.Bytes+stageOverhead, room)
		if err == nil {
			f.extend(newClassicStage(shape))
		}
		return err
	}
	plan := f.nextStage()
	size, err := plan.Size()
	if err != nil {
		return err
	}
	if err := checkRoom(size+stageOverhead, room); err != nil {
		return err
	}
	stage, err := plan.New()
	if err == nil {
		f.extend(stage)
	}
	return err
}

func checkRoom(size, room uint64) error {
	if size > room {
		return fmt.Errorf("%w: this needs %d bytes and %d are left; delete a filter or raise the limit", ErrMemory, size, room)
	}
	return nil
}

func (f *Filter) extend(stage stage) {
	f.lastCapacity = f.nextStage().Capacity
	if classic, ok := stage.(*classicStage); ok {
		f.lastCapacity = classic.Capacity
	}
	f.capacity += f.lastCapacity
	f.size += stage.Size() + stageOverhead
	f.stages = append(f.stages, stage)
}
