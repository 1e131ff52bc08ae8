package redisfilter

import (
	"context"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/announce"
	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

// shared is a filter as package announce uses it.
type shared struct{ core *core }

func (s shared) Name() string {
	name := redisnode.Qualify(s.core.options.Prefix, s.core.name)
	if s.core.options.Kind == RedisBloom { // it lives beside a bitmap of the same name
		return name + "{RedisBloom}"
	}
	return name
}

func (s shared) Kind() doorlist.Kind { return s.core.kind }

func (s shared) Add(ctx context.Context, ids []doorlist.ID) error { return s.core.add(ctx, ids) }

func (s shared) Has(ctx context.Context, label string, ids []doorlist.ID, found []bool) error {
	return s.core.has(ctx, label, ids, found)
}

func (s shared) Build(ctx context.Context, label string, force bool, scan announce.Scan) error {
	outgrown, err := s.core.rebuild(ctx, label, force, scan)
	if outgrown && err == nil { // the next build knows the size
		_, err = s.core.rebuild(ctx, label, true, scan)
	}
	return s.core.explain("build", err)
}
