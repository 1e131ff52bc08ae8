package announce

import (
	"context"
	"errors"

	"github.com/doorlist-go/doorlist"
)

// A Filter is kept outside the process and shared by a fleet, in place of a
// filter in each guard. Package redisfilter provides them.
//
// A filter has the label of its last build. The label changes whenever keys
// may have been written without an Add.
type Filter interface {
	// Name is the same in every process that uses this filter.
	Name() string

	// Kind is that of the keys that it takes.
	Kind() doorlist.Kind

	// Add adds keys to the filter, and to the one being built. An error that
	// wraps [ErrUnbuilt] means that nothing can deny the keys before a build
	// that begins after the call did.
	Add(ctx context.Context, ids []doorlist.ID) error

	// Has sets found[i] for ids[i]. The error wraps [ErrUnbuilt] unless the
	// filter is whole and has that label.
	Has(ctx context.Context, label string, ids []doorlist.ID, found []bool) error

	// Build returns once the filter is whole and has that label. If that takes a
	// build, or if force is set, it calls scan, perhaps twice, each time after
	// every new Add has begun to reach the new filter.
	Build(ctx context.Context, label string, force bool, scan Scan) error
}

// A Scan passes emit every key, a chunk at a time. emit does not keep the slice.
type Scan = func(ctx context.Context, emit func(ids []doorlist.ID) error) error

// ErrUnbuilt reports that a [Filter] cannot answer "no" until it is built again.
var ErrUnbuilt = errors.New("the filter needs a rebuild")
