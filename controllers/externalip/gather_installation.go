package externalip

import (
	"context"

	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/placement"
)

// clusterIDChange is only asked for an object that may be about to allocate.
func (g *gatherer) clusterIDChange(ctx context.Context, in lifecycle.Input) placement.Problem {
	if g.ClusterIDChange == nil || in.Address.Exists || in.Listing.At.IsZero() || in.Listing.Err != nil {
		return placement.Problem{}
	}
	problem, err := g.ClusterIDChange(ctx)
	g.check(err)
	return problem
}
