package externalip

import (
	"slices"

	"externalip.dev/operator/internal/ownership"
)

// markedIPs returns the sorted IPs of this cluster that wait for their release. That reads every address, so it is
// only done for the message of an allocation that the quota has refused.
func (g *gatherer) markedIPs() (ips []string) {
	if !g.backoffs.OverQuota() {
		return nil
	}
	for _, address := range g.Inventory.Addresses() {
		if ownership.Of(address.Tags).Cluster == g.ClusterID && ownership.AwaitsRelease(address.Tags) {
			ips = append(ips, address.IP)
		}
	}
	slices.Sort(ips)
	return ips
}
