package rediscache

import "github.com/doorlist-go/doorlist"

// WithNoVariant returns c without its demand for a variant, which the golden
// entries were stored without.
func WithNoVariant[V any](c doorlist.Cache[V]) doorlist.Cache[V] { return noVariant[V]{c.(*cache[V])} }

type noVariant[V any] struct{ *cache[V] }

func (c noVariant[V]) Join(table doorlist.Table) (doorlist.Member[V], error) { return c.join(table) }
