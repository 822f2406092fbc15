package gcp

import (
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	// maxPattern keeps a filter short, since the API documents no limit.
	maxPattern = 2000
	// listsAtOnce bounds the calls of one read that are in flight.
	listsAtOnce = 8
)

// query is one call to list a place.
type query struct{ place, filter string }

// anyOf returns queries that together match any of the patterns for each place.
func anyOf(field string, patternsByPlace map[string][]string) (queries []query) {
	for place, patterns := range patternsByPlace {
		longest := 0
		for _, pattern := range patterns {
			longest = max(longest, len(pattern))
		}
		for some := range slices.Chunk(patterns, maxPattern/(longest+1)) {
			queries = append(queries, query{place, field + ` eq "(` + strings.Join(some, "|") + `)"`})
		}
	}
	return queries
}

// listAll makes the calls side by side, since a node may be waiting with no external IP. It fails as a whole.
func listAll[Query, T any](queries []Query, list func(Query) ([]T, error)) ([]T, error) {
	var calls errgroup.Group
	calls.SetLimit(listsAtOnce)
	parts := make([][]T, len(queries))
	for i, q := range queries {
		calls.Go(func() (err error) {
			parts[i], err = list(q)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(parts...), nil
}
