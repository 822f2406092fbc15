package fault

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

var edge = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}}

var misspelt = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "egde"}}

func (h *history) policy() v1alpha1.ReclaimPolicy {
	return oneOf(h, "", "", v1alpha1.ReclaimRetain, v1alpha1.ReclaimDelete)
}

func (h *history) place() func(*ipSpec) {
	failoverAfter := duration(world.Quick.Resync)
	named := ipSpec{NodeName: h.node()}
	typo := ipSpec{NodeName: "no-such-node"}
	floating := ipSpec{NodeSelector: edge, FailoverAfter: failoverAfter}
	following := ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace}, FailoverAfter: failoverAfter}
	chosen := oneOf(h, ipSpec{}, named, named, named, typo, floating, floating, following, following)
	return func(spec *ipSpec) {
		spec.NodeName, spec.NodeSelector, spec.FollowPod = chosen.NodeName, chosen.NodeSelector, chosen.FollowPod
		spec.FailoverAfter = chosen.FailoverAfter
	}
}

func (h *history) poolSpec() poolSpec {
	spec := poolSpec{
		MaxAddresses:   oneOf(h, nil, new(int32(1)), new(int32(2))),
		SpareAddresses: oneOf[int32](h, 0, 0, 1),
		IdleTimeout:    oneOf(h, nil, duration(world.Quick.Poll)),
		NodeSelector:   oneOf(h, nil, nil, nil, nil, edge, edge, misspelt),
		Paused:         h.chance(5),
		Handover: v1alpha1.Handover{
			Policy:        oneOf(h, "", v1alpha1.HandoverWhenDrained, v1alpha1.HandoverWhenDraining),
			NotReadyAfter: oneOf(h, nil, duration(world.Quick.Resync)),
		},
		Template: v1alpha1.MemberTemplate{
			Spec: v1alpha1.AddressSpec{ReclaimPolicy: h.policy(), Tags: oneOf(h, nil, v1alpha1.Tags{"team": "pool"})},
		},
	}
	spec.Taint.Timeout = oneOf(h, nil, nil, duration(world.Quick.Fresh), duration(2*world.Quick.Resync))
	spec.Claims = h.claimRules()
	spec.Template.Spec.ReleaseAfter, spec.DeletionProtection = h.releaseAfter(), h.chance(15)
	spec.SelectorOnly = oneOf(h, nil, new(false), new(spec.NodeSelector != nil))
	existing := &v1alpha1.ExistingAddresses{
		Tags:            map[string]string{"use": "edge"},
		AllowAllocation: h.chance(50),
		TakeOverFrom:    oneOf[v1alpha1.ClusterID](h, "", "other"),
	}
	if h.chance(35) {
		spec.Existing = existing
	}
	return spec
}

func (h *history) nodeLabels() world.Labels {
	first, second, edge := world.Asking(h.Name("p0")), world.Asking(h.Name("p1")), world.Labels{"role": "edge"}
	return oneOf(h, first, first, second, edge, edge, nil)
}

// userMoves include the sequences of specs, and two pools that select one node.
func userMoves() []move {
	return []move{
		{"add a node, or replace it under its name", 12, func(h *history) {
			name, labels, remove := h.node(), h.nodeLabels(), oneOf(h, h.RemoveNode, h.DeleteNode)
			remove(name)
			h.AddNode(name, labels)
		}},
		{"remove a node", 3, func(h *history) { oneOf(h, h.RemoveNode, h.DeleteNode)(h.node()) }},
		{"relabel a node", 4, func(h *history) {
			labels := h.nodeLabels()
			h.EditNode(h.node(), func(node *corev1.Node) {
				delete(node.Labels, v1alpha1.LabelPool)
				delete(node.Labels, "role")
				for key, value := range labels {
					node.Labels[key] = value
				}
			})
		}},
		{"cordon or uncordon", 3, func(h *history) {
			h.EditNode(h.node(), func(node *corev1.Node) { node.Spec.Unschedulable = !node.Spec.Unschedulable })
		}},
		{"let a node that has timed out wait again", 1, func(h *history) {
			h.EditNode(h.node(), func(node *corev1.Node) { delete(node.Annotations, v1alpha1.AnnotationTimedOut) })
		}},
		{"change readiness", 4, func(h *history) { h.SetReady(h.node(), h.chance(40)) }},
		{"create an ExternalIP", 10, createIP},
		{"move an ExternalIP", 8, func(h *history) {
			place := h.place()
			h.editPlacement(h.ip(), place)
		}},
		{"swap the nodes of two ExternalIPs", 3, swapNodes},
		{"delete an ExternalIP", 6, func(h *history) { h.DeleteIP(h.anyIP()) }},
		{"change a policy", 3, func(h *history) {
			policy := h.policy()
			h.EditIP(h.anyIP(), func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = policy })
		}},
		{"change tags, perhaps to a bad value", 3, func(h *history) {
			tags := oneOf(h, []v1alpha1.Tags{nil, {"team": "a"}, {"team": "b", "tier": "c"}, {"team": ""}}...)
			if value, has := tags["team"]; has && value == "" && h.Cloud.GCE != nil {
				tags["team"] = "No label"
			}
			h.EditIP(h.ip(), func(ip *v1alpha1.ExternalIP) { ip.Spec.Tags = tags })
		}},
		{"pause or resume", 2, func(h *history) {
			h.EditIP(h.anyIP(), func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused = !ip.Spec.Paused })
		}},
		{"remove the address-id annotation", 2, func(h *history) {
			h.EditIP(h.anyIP(), func(ip *v1alpha1.ExternalIP) { delete(ip.Annotations, v1alpha1.AnnotationAddressID) })
		}},
		{"force a finalizer off, and perhaps restore the object", 2, func(h *history) {
			ip, restore := h.IP(h.ip()), h.chance(60)
			if ip == nil {
				return
			}
			h.Force(ip.DeepCopy())
			if restore && h.IP(ip.Name) == nil {
				h.Create(&v1alpha1.ExternalIP{
					ObjectMeta: metav1.ObjectMeta{Name: ip.Name, Annotations: ip.Annotations},
					Spec:       ip.Spec,
				})
			}
		}},
		{"create or change a pool", 7, func(h *history) {
			name, spec := h.pool(), h.poolSpec()
			if h.Pool(name) == nil {
				h.AddPool(name, spec)
			} else {
				// A protected pool refuses to lose its selector or its claims.
				h.EditPool(name, func(old *poolSpec) { old.DeletionProtection = false })
				h.EditPool(name, func(old *poolSpec) { *old = spec })
			}
		}},
		{"delete a pool", 1, func(h *history) { h.DeletePool(h.pool()) }},
	}
}

func swapNodes(h *history) {
	one, other := h.IP(h.Name("x0")), h.IP(h.named("x", 3))
	if one == nil || other == nil {
		return
	}
	for name, node := range map[string]string{one.Name: other.Status.NodeName, other.Name: one.Status.NodeName} {
		h.editPlacement(name, func(spec *ipSpec) { spec.NodeName, spec.NodeSelector, spec.FollowPod = node, nil, nil })
	}
}

// editPlacement leaves out an edit that would drop the placement of a protected object, which the API server refuses.
func (h *history) editPlacement(name string, place func(*ipSpec)) {
	h.EditIP(name, func(ip *v1alpha1.ExternalIP) {
		edited := ip.DeepCopy()
		if place(&edited.Spec); !ip.Spec.DeletionProtection || edited.PlacementMode() != v1alpha1.PlacementNone {
			ip.Spec = edited.Spec
		}
	})
}

func createIP(h *history) {
	name, spec := h.ip(), ipSpec{AddressSpec: v1alpha1.AddressSpec{ReclaimPolicy: h.policy()}}
	spec.ReleaseAfter, spec.DeletionProtection = h.releaseAfter(), h.chance(10)
	h.place()(&spec)
	existing := adopting(h.address().IP)
	existing.ObserveOnly = h.chance(30)
	if !existing.ObserveOnly {
		existing.TakeOverFrom = oneOf[v1alpha1.ClusterID](h, "", "other")
	}
	if h.chance(40) {
		spec.Existing = existing
	}
	if h.IP(name) == nil {
		h.AddIP(name, spec)
	}
}
