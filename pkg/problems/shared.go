package problems

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// This file has the problems that several packages report.

// NotFoundIn words the wait for an address that is to be adopted. It names the region unless that is empty.
func NotFoundIn(region string, ref v1alpha1.AddressRef) Problem {
	cause := "the operator's account has no address " + string(ref)
	if region != "" {
		cause += " in region " + region
	}
	return Because(v1alpha1.ReasonAddressNotFound, cause).
		WithRemedy("correct the address in spec.existing, or the operator's --region")
}

// OwnedElsewhere words the refusal to touch another cluster's address.
func OwnedElsewhere(address provider.Address) Problem {
	cluster := address.Tags[v1alpha1.TagCluster]
	return Because(v1alpha1.ReasonOwnedElsewhere, address.IP+" belongs to cluster "+cluster).
		WithRemedy("to take it, set existing.takeOverFrom to " + cluster)
}

// Unusable says why an address cannot go to a node, if that is so.
func Unusable(address provider.Address) Problem {
	cause := address.Unusable
	if cause == "" && address.Bound() && !address.Busy && address.Association.InstanceID == "" {
		cause = "it is bound to something that is not an instance, such as a NAT gateway"
	}
	if cause == "" {
		return Problem{}
	}
	return Because(v1alpha1.ReasonAddressUnusable, address.IP+" cannot go to a node: "+cause).
		WithRemedy("free it or use another address")
}

// Occupied words the wait for a node that has another address.
func Occupied(node, occupant string) Problem {
	cause := "node " + node + " already has " + occupant + ", and holds one address at most"
	return Because(v1alpha1.ReasonNodeOccupied, cause).WithRemedy("move that one or choose another node")
}

// NoSuchPool words the wait for a pool that a claim or a pod names.
func NoSuchPool(name string) Problem {
	return Because(v1alpha1.ReasonPoolNotFound, "there is no pool "+name).
		WithRemedy("ask an administrator to create it, or use the name of a pool that exists")
}

// ServicesNotAllowed words a pool's refusal of a Service.
func ServicesNotAllowed(pool string) Problem {
	return Because(v1alpha1.ReasonServicesNotAllowed, "pool "+pool+" serves no Services").
		WithRemedy("ask an administrator to set its spec.claims.services, or use another pool")
}

// DeletionBlocked words the state of an ExternalIP that was deleted while it was protected.
func DeletionBlocked(ip *v1alpha1.ExternalIP) Problem {
	if pool := ip.Pool(); pool != "" {
		return deletionBlocked("ExternalIP "+ip.Name, "to keep the IP, first set spec.template.spec.reclaimPolicy "+
			"of pool "+pool+" to Retain, then unset spec.deletionProtection on this member")
	}
	return deletionBlocked("ExternalIP "+ip.Name, "to keep the IP, first set spec.reclaimPolicy to Retain, "+
		"then unset spec.deletionProtection and apply the object again")
}

// PoolDeletionBlocked words the state of a pool that was deleted while it was protected.
func PoolDeletionBlocked(pool *v1alpha1.ExternalIPPool) Problem {
	return deletionBlocked("pool "+pool.Name, "to keep the IPs, first set spec.template.spec.reclaimPolicy to Retain, "+
		"then unset spec.deletionProtection and apply the pool again")
}

func deletionBlocked(object, remedy string) Problem {
	cause := object + " was deleted, and a deletion cannot be cancelled, " +
		"but it works as before for as long as spec.deletionProtection is set"
	return Because(v1alpha1.ReasonDeletionProtected, cause).WithRemedy(remedy)
}
