package gcp

import (
	"cmp"
	"context"
	"path"
	"slices"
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
func (c *cloud) pollAddresses(ctx context.Context, wanted func(operation) bool) ([]operation, error) {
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
	return c.poll(ctx, c.operations, wanted)
}

// poll asks once about the open operations that are wanted, and returns those that still run. It goes before the read
// of a resource, which then shows whatever has ended.
func (c *cloud) poll(ctx context.Context, tracked *operations, wanted func(operation) bool) ([]operation, error) {
	asked := slices.DeleteFunc(tracked.list(), func(o operation) bool { return !wanted(o) })
	byPlace := map[string][]string{}
	for _, o := range asked {
		byPlace[o.place()] = append(byPlace[o.place()], o.requestID)
	}
	shown, err := c.findOperations(ctx, anyOf("clientOperationId", byPlace))
	if err != nil {
		return nil, err
	}
	for _, o := range shown {
		tracked.see(o)
	}
	for _, o := range asked {
		tracked.miss(o.requestID)
	}
	return slices.DeleteFunc(tracked.list(), func(o operation) bool { return !o.accepted }), nil
}

func anyOperation(operation) bool { return true }

// search looks for the operations that an earlier leader began.
func (c *cloud) search(ctx context.Context, tracked *operations, places ...string) error {
	began := time.Now()
	var queries []query
	for _, place := range places {
		queries = append(queries, query{place, notDone})
	}
	running, err := c.findOperations(ctx, queries)
	if err == nil {
		tracked.follow(running, began)
	}
	return err
}

func (c *cloud) findOperations(ctx context.Context, queries []query) ([]*compute.Operation, error) {
	return listAll(queries, func(q query) ([]*compute.Operation, error) {
		return c.listOperations(ctx, q.place, q.filter)
	})
}

func (c *cloud) readRegion(ctx context.Context) (*compute.Region, error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	region, err := c.api.getRegion(ctx)
	return region, aboutSettings(classify("regions.get", err))
}

func (c *cloud) listOperations(ctx context.Context, place, filter string) (found []*compute.Operation, _ error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	err := c.api.listOperations(ctx, place, filter, func(page *compute.OperationList) error {
		found = append(found, page.Items...)
		return nil
	})
	scope := cmp.Or(map[string]string{inRegion: "region", global: "global"}[place], "zone")
	return found, classify(scope+"Operations.list", err)
}
