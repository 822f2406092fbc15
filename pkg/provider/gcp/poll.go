package gcp

import (
	"cmp"
	"context"
	"maps"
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

// getsPerPlace is the most operations that are read by name. Filtered lists have a smaller quota, but one covers many.
const getsPerPlace = 2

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

// zoneIsDown reports whether an error concerns one zone, and so need not keep the others from being read.
func zoneIsDown(place string, err error) bool {
	return place != inRegion && place != global && provider.KindOf(err) == provider.OutcomeUnknown
}

// poll asks once about the open operations that are wanted, and returns those that still run. It goes before the read
// of a resource, which then shows whatever has ended.
func (c *cloud) poll(ctx context.Context, tracked *operations, wanted func(operation) bool) ([]operation, error) {
	byPlace := map[string][]operation{}
	for _, o := range tracked.list() {
		if wanted(o) {
			byPlace[o.place()] = append(byPlace[o.place()], o)
		}
	}
	_, err := listAll(slices.Collect(maps.Keys(byPlace)), func(place string) ([]struct{}, error) {
		return nil, c.pollPlace(ctx, tracked, place, byPlace[place])
	})
	if err != nil {
		return nil, err
	}
	return tracked.running(), nil
}

func (c *cloud) pollPlace(ctx context.Context, tracked *operations, place string, asked []operation) error {
	allNamed := !slices.ContainsFunc(asked, func(o operation) bool { return o.name == "" })
	shown, err := c.readOperations(ctx, place, asked, allNamed && len(asked) <= getsPerPlace)
	if allNamed && zoneIsDown(place, err) {
		return nil // They count as running until the zone answers.
	} else if err != nil {
		return err
	}
	for _, o := range shown {
		tracked.see(o)
	}
	for _, o := range asked {
		tracked.miss(o.requestID)
	}
	return nil
}

func (c *cloud) readOperations(
	ctx context.Context, place string, asked []operation, byName bool,
) ([]*compute.Operation, error) {
	if byName && !c.onlyListsOperations.Load() {
		shown, err := listAll(asked, func(o operation) ([]*compute.Operation, error) { return c.getOperation(ctx, o) })
		if provider.KindOf(err) != provider.Denied {
			return shown, err
		}
		c.onlyListsOperations.Store(true)
	}
	var ids []string
	for _, o := range asked {
		ids = append(ids, o.requestID)
	}
	return listAll(anyOf("clientOperationId", map[string][]string{place: ids}),
		func(q query) ([]*compute.Operation, error) { return c.listOperations(ctx, q.place, q.filter) })
}

func anyOperation(operation) bool { return true }

// search looks for the operations that an earlier leader began. It leaves a zone that is down to searchZones.
func (c *cloud) search(ctx context.Context, tracked *operations, places ...string) error {
	began := time.Now()
	running, err := listAll(places, func(place string) ([]*compute.Operation, error) {
		found, err := c.listOperations(ctx, place, notDone)
		if zoneIsDown(place, err) {
			c.unsearched.Store(place, struct{}{})
			return nil, nil
		}
		return found, err
	})
	if err == nil {
		tracked.follow(running, began)
	}
	return err
}

// searchZones makes up for the zones that search had to leave out, before a call that depends on what runs in them.
func (c *cloud) searchZones(ctx context.Context, matters func(zone string) bool) error {
	for key := range c.unsearched.Range {
		if zone, _ := key.(string); matters(zone) {
			began := time.Now()
			running, err := c.listOperations(ctx, zone, notDone)
			if err != nil {
				return err
			}
			c.operations.adopt(running, began)
			c.unsearched.Delete(zone)
		}
	}
	return nil
}

// getOperation returns none if the cloud has deleted it.
func (c *cloud) getOperation(ctx context.Context, o operation) ([]*compute.Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	shown, err := c.api.getOperation(ctx, o.place(), o.name)
	if err = classify(collectionOf(o.place())+".get", err); provider.KindOf(err) == provider.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	shown.ClientOperationId = o.requestID // Not every kind of operation repeats it.
	return []*compute.Operation{shown}, nil
}

func collectionOf(place string) string {
	return cmp.Or(map[string]string{inRegion: "region", global: "global"}[place], "zone") + "Operations"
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
	return found, classify(collectionOf(place)+".list", err)
}
