package release

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// Freed is an address that its pool no longer keeps for a deleted claim.
type Freed struct {
	IP    string `json:"ip"`
	Pool  string `json:"pool"`
	Claim string `json:"claim"`
}

// freeKept lets their pools give out those of the IPs that they keep for deleted claims, and returns the other IPs.
// Such an address is still a member, so only that object has to change.
func freeKept(ctx context.Context, cluster client.Client, ips []string) (freed []Freed, others []string, err error) {
	if len(ips) == 0 {
		return nil, nil, nil
	}
	var members v1alpha1.ExternalIPList
	if err := cluster.List(ctx, &members, client.HasLabels{v1alpha1.LabelPool}); err != nil {
		return nil, nil, err
	}
	kept := map[string]*v1alpha1.ExternalIP{}
	for i := range members.Items {
		if member := &members.Items[i]; isKept(member) {
			kept[member.Status.PublicIPAddress] = member
		}
	}
	for _, ip := range ips {
		member := kept[ip]
		if member == nil {
			others = append(others, ip)
			continue
		}
		item := Freed{IP: ip, Pool: member.Pool(), Claim: member.LastClaim().String()}
		if err := dropClaim(ctx, cluster, member); err != nil {
			return freed, nil, fmt.Errorf("freeing %s: %w", ip, err)
		}
		freed = append(freed, item)
	}
	return freed, others, nil
}

func isKept(member *v1alpha1.ExternalIP) bool {
	return member.LastClaim().Name != "" && !member.Claimed() && !member.Deleting()
}

// dropClaim writes conditionally, since the claim may come back at any moment.
func dropClaim(ctx context.Context, cluster client.Client, member *v1alpha1.ExternalIP) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var current v1alpha1.ExternalIP
		if err := cluster.Get(ctx, client.ObjectKeyFromObject(member), &current); err != nil {
			return err
		}
		if !isKept(&current) || current.LastClaim() != member.LastClaim() {
			return fmt.Errorf("ExternalIP %s is no longer kept for claim %s", member.Name, member.LastClaim())
		}
		old := current.DeepCopy()
		current.Spec.ClaimRef = nil
		return kube.Patch(ctx, cluster, old, &current)
	})
}
