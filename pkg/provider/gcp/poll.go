package gcp

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/pkg/provider"
)

// An operation is in a zone, or in one of these places.
const (
	inRegion = ""
	global   = "global"
)

const notDone = "status ne DONE"

// pollAddresses is poll for the operations on addresses and instances.
func (c *cloud) pollAddresses(ctx context.Context) ([]operation, error) {
	if c.operations.searchIsDue() {
		region, err := c.readRegion(ctx)
		if err != nil {
			return nil, err
		}
		places := []string{inRegion}
		for _, url := range region.Zones {
			places = append(places, path.Base(url))
		}
		if err := c.search(ctx, c.operations, places...); err != nil {
			return nil, err
		}
	}
	return c.poll(ctx, c.operations)
}

// poll asks once about the open operations, and returns those that still run. It goes before the read of a resource,
// which then shows whatever has ended.
func (c *cloud) poll(ctx context.Context, tracked *operations) ([]operation, error) {
	byPlace := map[string][]string{}
	for _, o := range tracked.list() {
		byPlace[o.place()] = append(byPlace[o.place()], o.requestID)
	}
	for place, ids := range byPlace {
		for _, filter := range anyOf("clientOperationId", ids) {
			shown, err := c.listOperations(ctx, place, filter)
			if err != nil {
				return nil, err
			}
			for _, o := range shown {
				tracked.see(o)
			}
		}
		for _, id := range ids {
			tracked.miss(id)
		}
	}
	return slices.DeleteFunc(tracked.list(), func(o operation) bool { return !o.accepted }), nil
}

// search looks for the operations that an earlier leader began.
func (c *cloud) search(ctx context.Context, tracked *operations, places ...string) error {
	began := time.Now()
	var running []*compute.Operation
	for _, place := range places {
		shown, err := c.listOperations(ctx, place, notDone)
		if err != nil {
			return err
		}
		running = append(running, shown...)
	}
	tracked.follow(running, began)
	return nil
}

func (c *cloud) readRegion(ctx context.Context) (*compute.Region, error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	region, err := c.api.Regions.Get(c.project, c.region).Context(ctx).Do()
	return region, aboutSettings(classify("regions.get", err))
}

func (c *cloud) listOperations(ctx context.Context, place, filter string) (found []*compute.Operation, _ error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	collect := func(page *compute.OperationList) error {
		found = append(found, page.Items...)
		return nil
	}
	switch place {
	case inRegion:
		err := c.api.RegionOperations.List(c.project, c.region).Filter(filter).Pages(ctx, collect)
		return found, classify("regionOperations.list", err)
	case global:
		err := c.api.GlobalOperations.List(c.project).Filter(filter).Pages(ctx, collect)
		return found, classify("globalOperations.list", err)
	}
	err := c.api.ZoneOperations.List(c.project, place).Filter(filter).Pages(ctx, collect)
	return found, classify("zoneOperations.list", err)
}

// maxPattern keeps a filter short, since the API documents no limit.
const maxPattern = 2000

// anyOf returns filters that together match any of the patterns.
func anyOf(field string, patterns []string) (filters []string) {
	longest := 0
	for _, pattern := range patterns {
		longest = max(longest, len(pattern))
	}
	for some := range slices.Chunk(patterns, maxPattern/(longest+1)) {
		filters = append(filters, field+` eq "(`+strings.Join(some, "|")+`)"`)
	}
	return filters
}
