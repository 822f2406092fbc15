package tencent

import (
	"context"
	"maps"
	"slices"

	"externalip.dev/operator/pkg/provider"
)

const (
	pageSize = 100
	// pageOverlap is how many addresses a page repeats of the one before.
	pageOverlap = 10
	// pageStepBack is how far to go back from a page that does not join on.
	pageStepBack = pageSize / 2
	// sparePages, and as many again as a still list needs, bound the pages of one listing.
	sparePages = 8
)

// describe reads every page. Offsets shift when addresses come and go, so pages overlap, and one only counts if it
// contains an address that was seen before: then nothing lies between the two. That is so in any fixed order.
func (c *cloud) describe(ctx context.Context, query describeAddresses) ([]address, error) {
	found := map[string]address{}
	seen := func(candidate address) bool {
		_, exists := found[candidate.ID]
		return exists
	}
	query.Limit = pageSize
	maxPages := sparePages
	for pages := 0; pages < maxPages; pages++ {
		page, err := call[addressPage](ctx, c.client, query)
		if err != nil {
			return nil, err
		}
		if pages == 0 {
			maxPages += 2 * page.TotalCount / (pageSize - pageOverlap)
		}
		if query.Offset > 0 && !slices.ContainsFunc(page.AddressSet, seen) {
			query.Offset = max(min(query.Offset, page.TotalCount)-pageStepBack, 0)
			continue
		}
		for _, address := range page.AddressSet {
			found[address.ID] = address
		}
		end := query.Offset + len(page.AddressSet)
		if end >= page.TotalCount {
			return slices.Collect(maps.Values(found)), nil
		}
		query.Offset = max(end-pageOverlap, 0)
	}
	return nil, &provider.Error{
		Kind: provider.Busy, Action: query.action().name, Message: "the list changed faster than it could be read",
	}
}
