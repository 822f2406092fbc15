package externalip

import (
	"context"

	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
)

// clusterIDChange is only asked for an object that may be about to allocate.
func (g *gatherer) clusterIDChange(ctx context.Context, in lifecycle.Input) problems.Problem {
	if g.ClusterIDChange == nil || in.Address.Exists || in.Listing.At.IsZero() || in.Listing.Err != nil {
		return problems.Problem{}
	}
	problem, err := g.ClusterIDChange(ctx)
	g.check(err)
	return problem
}
