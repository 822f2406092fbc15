package tencent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

const (
	tagsPerCall = 10
	// createdPairTTL is short because somebody may delete a pair that no resource uses.
	createdPairTTL  = 5 * time.Minute
	maxCreatedPairs = 1024
)

func (c *cloud) Tag(ctx context.Context, address provider.Address, change provider.TagChange) error {
	resources := []string{fmt.Sprintf("qcs::vpc:%s:uin/:eip/%s", c.region, address.ID)}
	// The cluster tag goes last: if a call fails half way, the rest are still ours to remove.
	remove := slices.Clone(change.Remove)
	if at := slices.Index(remove, v1alpha1.TagCluster); at >= 0 {
		remove = append(slices.Delete(remove, at, at+1), v1alpha1.TagCluster)
	}
	var calls []request
	for keys := range slices.Chunk(remove, tagsPerCall) {
		calls = append(calls, unTagResources{resources, keys})
	}
	for keys := range slices.Chunk(keysToWrite(change.Set), tagsPerCall) {
		body := tagResources{ResourceList: resources}
		for _, key := range keys {
			body.Tags = append(body.Tags, createTag{key, change.Set[key]})
		}
		calls = append(calls, body)
	}
	for i, body := range calls {
		if err := c.editTags(ctx, body); err != nil && i > 0 {
			return provider.HalfDone(err)
		} else if err != nil {
			return err
		}
	}
	c.noteAttemptChange(address.ID, change)
	return nil
}

// editTags also fails if a successful reply lists a failure.
func (c *cloud) editTags(ctx context.Context, body request) error {
	reply, err := call[tagOutcome](ctx, c.client, body)
	if err == nil && len(reply.FailedResources) > 0 {
		return refusal(body.action().name, reply.FailedResources[0].Code, reply.FailedResources[0].Message)
	}
	return err
}

// createPairs serves accounts in which AllocateAddresses takes only tags that exist already. It remembers
// its progress, so that a throttled run does not start over.
func (c *cloud) createPairs(ctx context.Context, tags []addressTag) error {
	for _, tag := range tags {
		if _, done := c.createdPairs.Get(tag); done {
			continue
		}
		err := send(ctx, c.client, createTag{tag.Key, tag.Value})
		if err != nil && provider.CodeOf(err) != "ResourceInUse.TagDuplicate" {
			return err
		}
		c.createdPairs.Add(tag, struct{}{}, createdPairTTL)
	}
	return nil
}
