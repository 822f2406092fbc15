package externalip

import (
	"slices"

	"externalip.dev/operator/internal/ownership"
)

// quotaUse returns how many addresses the account has, and the sorted IPs of this cluster that wait for their
// release. That reads every address, so it is only done for the message of an allocation that the quota has refused.
func (g *gatherer) quotaUse() (count int, markedIPs []string) {
	if !g.backoffs.OverQuota() {
		return 0, nil
	}
	for _, address := range g.Inventory.Addresses() {
		if address.Busy && !address.Bound() {
			continue // It may be an allocation that is about to fail, and every waiting object would report it.
		}
		count++
		if ownership.Of(address.Tags).Cluster == g.ClusterID && ownership.AwaitsRelease(address.Tags) {
			markedIPs = append(markedIPs, address.IP)
		}
	}
	slices.Sort(markedIPs)
	return count, markedIPs
}
