// Package compare has the orderings that the standard library lacks.
package compare

import "slices"

// TrueFirst orders true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// InTurns orders items so that each namespace's first comes before any second.
func InTurns[T any](items []T, namespaceOf func(T) string) []T {
	var turns [][]T
	seen := map[string]int{}
	for _, item := range items {
		turn := seen[namespaceOf(item)]
		seen[namespaceOf(item)]++
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], item)
	}
	return slices.Concat(turns...)
}
