package series

import "github.com/doorlist-go/doorlist"

// A Kind is the type of a metric.
type Kind uint8

// The kinds.
const (
	Gauge Kind = iota
	Counter
	Histogram
)

// A Series is one value of a metric of one table.
type Series struct {
	Name, Help  string // the name is Prometheus's, without the prefix
	Kind        Kind
	Label, Text string // at most one label beside the table

	Value     float64            // of a gauge or a counter
	Durations doorlist.Histogram // of a histogram
}

// A writer appends series, each with its label.
type writer struct {
	all         *[]Series
	label, text string
}

func (w writer) with(label, text string) writer {
	w.label, w.text = label, text
	return w
}

func (w writer) counter(name, help string, value uint64) {
	w.add(Series{Name: name, Help: help, Kind: Counter, Value: float64(value)})
}

func (w writer) gauge(name, help string, value float64) {
	w.add(Series{Name: name, Help: help, Kind: Gauge, Value: value})
}

func (w writer) histogram(name, help string, durations doorlist.Histogram) {
	w.add(Series{Name: name, Help: help, Kind: Histogram, Durations: durations})
}

func (w writer) add(s Series) {
	s.Label, s.Text = w.label, w.text
	*w.all = append(*w.all, s)
}
