package poolplan

import (
	"maps"

	"externalip.dev/operator/api/v1alpha1"
)

// applyMemberDomain gives a member its name under the pool's dns.memberDomain, or takes that away. A dnsName that
// somebody else set on the member stays.
func applyMemberDomain(ip *v1alpha1.ExternalIP, dns v1alpha1.PoolDNS) {
	given, wasGiven := ip.Annotations[v1alpha1.AnnotationDNSName]
	ours := wasGiven && given == string(ip.Spec.DNSName)
	delete(ip.Annotations, v1alpha1.AnnotationDNSName)
	if ip.Spec.DNSName != "" && !ours {
		return
	}
	switch {
	case dns.MemberDomain != "":
		ip.Spec.DNSName, ip.Spec.DNS.TTL = v1alpha1.DNSName(ip.Name)+"."+dns.MemberDomain, dns.TTL
		// An empty map equals a missing one, and must cause no write.
		if !maps.Equal(ip.Spec.DNS.Labels, dns.Labels) {
			ip.Spec.DNS.Labels = dns.Labels
		}
		ip.Annotations[v1alpha1.AnnotationDNSName] = string(ip.Spec.DNSName)
	case ours:
		ip.Spec.DNSName, ip.Spec.DNS = "", v1alpha1.DNSOptions{}
	}
}
