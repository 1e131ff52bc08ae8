package redisfilter

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/doorlist-go/doorlist/internal/redis/redisnode"
)

// A filter of kind RedisBloom holds its own proof, as items that no key spells:
//
//   - a seal, made of the node's replication id and the label. The filter is
//     whole if it has all of it.
//   - a mark for each replica that its node has been seen with.
//
// No BF command is conditional, so a builder that has lost its filter may write
// to the one that took its name. That is why a build adds a random half of the
// seal before any key, and the other half at the swap: the second half of one
// build completes the first half of another once in 3e13 times.
const (
	sealItems = 48
	markItems = 8

	// At maxModuleRate, which a scaling filter can double, half a seal is a false
	// positive with a chance of 1e-24, and a mark, which costs a rebuild, of 1e-8.
	maxModuleRate = 0.05

	// proofRoom is the capacity that two seals and a few marks take.
	proofRoom = 2*sealItems + 4*markItems
)

var (
	errUnsealed    = unbuilt(errors.New("it is missing from Redis, half built or out of date, or its node may have gone back in time"))
	errLostReplica = unbuilt(errors.New("its Redis node has lost a replica, and may have been replaced by it"))
)

func appendProof(items []any, text string, n int) []any {
	for i := range n {
		items = append(items, "\x00doorlist:"+text+":"+strconv.Itoa(i))
	}
	return items
}

func appendSeal(items []any, node redisnode.Stamp, label string) []any {
	return appendProof(items, "seal:"+node.ID+":"+label, sealItems)
}

func appendMark(items []any, replica int) []any {
	return appendProof(items, "replica:"+strconv.Itoa(replica), markItems)
}

// replicaMarks returns the marks of a node with n replicas. Mark 0 is the node's own.
func replicaMarks(n int) (items []any) {
	for replica := range n + 1 {
		items = appendMark(items, replica)
	}
	return items
}

// splitProof returns what a build adds before any key, and at the swap.
func splitProof(node redisnode.Stamp, label string) (first, last []any) {
	first = replicaMarks(node.Replicas)
	for _, label := range slices.Compact([]string{anyLabel, label}) {
		seal := appendSeal(nil, node, label)
		rand.Shuffle(len(seal), func(i, j int) { seal[i], seal[j] = seal[j], seal[i] })
		first, last = append(first, seal[:sealItems/2]...), append(last, seal[sealItems/2:]...)
	}
	return first, last
}

// proofItems returns what to ask a filter for, on a node with the given stamp.
func proofItems(node redisnode.Stamp, label string) []any {
	return appendMark(appendMark(appendSeal(nil, node, label), node.Replicas), node.Replicas+1)
}

// checkProof takes the answers to proofItems. It returns an error unless the
// filter may say "no", and whether it has the mark of each of the node's replicas.
func checkProof(answers []bool) (counted bool, err error) {
	seal, last, oneMore := answers[:sealItems], answers[sealItems:][:markItems], answers[sealItems+markItems:][:markItems]
	switch {
	case !all(seal):
		return false, errUnsealed
	case all(oneMore):
		return false, errLostReplica
	}
	return all(last), nil
}

func all(answers []bool) bool { return !slices.Contains(answers, false) }
