package poolplan

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/validation"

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
	name := ip.Name + "." + string(dns.MemberDomain)
	// The member's own name would lead a team's clients to whoever has the member next.
	if claim := ip.Spec.ClaimRef; claim != nil && claim.UID != "" {
		name = claim.Name + "." + claim.Namespace + "." + string(dns.MemberDomain)
	}
	switch {
	case dns.MemberDomain != "" && len(name) <= validation.DNS1123SubdomainMaxLength:
		ip.Spec.DNSName, ip.Spec.DNS.TTL = v1alpha1.DNSName(name), dns.TTL
		// An empty map equals a missing one, and must cause no write.
		if !maps.Equal(ip.Spec.DNS.Labels, dns.Labels) {
			ip.Spec.DNS.Labels = dns.Labels
		}
		ip.Annotations[v1alpha1.AnnotationDNSName] = string(ip.Spec.DNSName)
	case ours:
		ip.Spec.DNSName, ip.Spec.DNS = "", v1alpha1.DNSOptions{}
	}
}
