package lookup

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// The answer must not change when the member goes and leaves only the tags.
func TestWhetherADeletedMembersAddressComesBack(t *testing.T) {
	const day = 24 * time.Hour
	for name, row := range map[string]struct {
		// nodeAsks and claimAsks name a pool.
		nodeAsks, claimAsks   string
		releaseAfter          time.Duration
		retained, poolDeleted bool
		want                  bool
	}{
		"its node asks":           {nodeAsks: "edge", releaseAfter: day, want: true},
		"its node asks another":   {nodeAsks: "other", releaseAfter: day},
		"its node has gone":       {releaseAfter: day},
		"its claim asks":          {claimAsks: "edge", releaseAfter: day, want: true},
		"its claim asks another":  {claimAsks: "other", releaseAfter: day},
		"its release is near":     {nodeAsks: "edge", releaseAfter: 5 * time.Minute},
		"it is never released":    {nodeAsks: "edge", retained: true, want: true},
		"the pool leaves a node":  {nodeAsks: "edge", releaseAfter: day, poolDeleted: true},
		"the pool leaves a claim": {claimAsks: "edge", releaseAfter: day, poolDeleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, now := NewWithT(t), time.Now()
			pool := &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
			if row.poolDeleted {
				pool.DeletionTimestamp = new(metav1.Now())
			}
			deleted := member("edge-1", status{ReclaimPolicy: v1alpha1.ReclaimDelete})
			if row.retained {
				deleted.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
			}
			tags := ownership.NewMark(now, row.releaseAfter).Tags()
			tags[v1alpha1.TagPool], tags[v1alpha1.TagOrigin] = "edge", string(v1alpha1.OriginAllocated)
			if !row.retained {
				tags[v1alpha1.TagReclaim] = string(v1alpha1.ReclaimDelete)
			}
			cluster := objects{pool}
			if row.claimAsks == "" {
				deleted.Spec.NodeName, tags[v1alpha1.TagLastInstance] = "a", "i-1"
			} else {
				deleted.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: "voice", Name: "sip", UID: "claim"}
				tags[v1alpha1.TagClaim] = "voice/sip"
				cluster = append(cluster, &v1alpha1.ExternalIPClaim{
					ObjectMeta: metav1.ObjectMeta{Namespace: "voice", Name: "sip"},
					Spec:       v1alpha1.ExternalIPClaimSpec{PoolName: row.claimAsks},
				})
			}
			if row.nodeAsks != "" {
				node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "i-1"}}
				node.Name, node.Labels = "a", map[string]string{v1alpha1.LabelPool: row.nodeAsks}
				cluster = append(cluster, node)
			}

			cache := clusterOf(g, cluster)
			g.Expect(MemberComesBack(t.Context(), cache, pool, deleted, row.releaseAfter)).To(Equal(row.want))
			g.Expect(AddressComesBack(t.Context(), cache, pool, provider.Address{Tags: tags}, now)).To(Equal(row.want))
		})
	}
}
