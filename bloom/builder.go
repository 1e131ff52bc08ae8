package bloom

// A Builder fills a [Filter] from one goroutine. With no concurrent reader it
// needs no atomic instructions, which are most of the cost of an add.
type Builder struct {
	filter *Filter
	batch  batch
}

// NewBuilder returns a builder of the plan's [Filter].
func (p Plan) NewBuilder() (*Builder, error) {
	filter, err := p.New()
	if err != nil {
		return nil, err
	}
	return &Builder{filter: filter}, nil
}

// AddMany adds keys.
func (b *Builder) AddMany(keys [][]byte) { addToBuilder(b, keys) }

// AddStrings adds keys.
func (b *Builder) AddStrings(keys []string) { addToBuilder(b, keys) }

// AddUint64s adds integer keys.
func (b *Builder) AddUint64s(keys []uint64) { addToBuilder(b, keys) }

// Finish returns the filter, now safe for concurrent use. The builder must
// not be used again.
func (b *Builder) Finish() *Filter {
	filter := b.filter
	b.filter = nil
	return filter
}

func addToBuilder[K anyKey](b *Builder, keys []K) {
	for f := b.filter; len(keys) > 0; {
		digests := hashBatch(&b.batch, &f.hasher, keys)
		buildAll(f.first, digests)
		for i := uint64(1); i < f.shape.banks; i++ {
			buildAll(f.bank(i), advance(digests))
		}
		keys = keys[len(digests):]
	}
}
