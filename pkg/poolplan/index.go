package poolplan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/wanted"
)

// mode says how much a pool may do now.
type mode int

const (
	modeServing mode = iota
	// modeBlind cannot list the cloud, and only gives free members to nodes.
	modeBlind
	modeInvalid
	modeDeleting
	modePaused
)

// index is the input, arranged for look-ups. It never changes, so its methods only answer questions.
type index struct {
	Input
	mode mode

	// stored are the members as their objects have them, by name.
	stored []member
	// onInstance has the addresses by instance, and byRef by id and by IP.
	onInstance, byRef addressIndex
	// withoutObject are the addresses that the pool has tagged or selects, and that no ExternalIP has or names. Bound
	// ones come first, and then those that a claim names.
	withoutObject []*provider.Address
	// markedForClaims are the ids of those of them that are marked for release and kept for a claim.
	markedForClaims sets.Set[string]
	// objectNames are those of all ExternalIPs, and taggedNames those in our addresses' tags.
	objectNames, taggedNames sets.Set[string]
	// wanted finds the ExternalIPs that have or name an address.
	wanted wanted.Index
	// listed are the entries of spec.existing.addresses.
	listed sets.Set[string]
	// takenOver are the ids of the addresses that have been ours since existing.takeOverFrom was set.
	takenOver sets.Set[string]
	// earlierCluster is the one that the pool or its members were restored from, if that still has their addresses.
	earlierCluster string

	// asking has the nodes that ask this pool or keep their member, oldest first, and nodes has the same by name.
	asking []*facts.Node
	nodes  map[string]*facts.Node
	// servedInstances are those of the nodes that this pool must serve. They are only known if it adopts.
	servedInstances sets.Set[string]
	// noLongerSelected and mislabelled are those of them that only keep their member. See selection.go.
	noLongerSelected, mislabelled sets.Set[string]
	// servedByOthers are the nodes that a claim's address is on, or that an ExternalIP outside this pool names or
	// is on.
	servedByOthers sets.Set[string]
	outages        facts.Outages

	// claims has the oldest first.
	claims []*v1alpha1.ExternalIPClaim
	// namedByClaims are the IPs that the claims of allowed namespaces ask for.
	namedByClaims sets.Set[string]
	// allowedNamespaces are those of the claims that claims.namespaceSelector matches.
	allowedNamespaces sets.Set[string]
}

// addressIndex has pointers because a pass over thousands of copies would set the operator's peak memory.
type addressIndex map[string]*provider.Address

// noAddress stands for one that the cloud does not show.
var noAddress = &provider.Address{}

func (a addressIndex) at(key string) *provider.Address { return cmp.Or(a[key], noAddress) }

func newIndex(in Input) *index {
	x := &index{Input: in, mode: modeOf(in), listed: sets.New[string]()}
	if existing := in.Pool.Spec.Existing; existing != nil {
		for _, ref := range existing.Addresses {
			x.listed.Insert(string(ref))
		}
	}
	indexAddresses(x)
	indexObjects(x)
	indexNodes(x)
	indexClaims(x)
	x.withoutObject = addressesWithoutObject(x)
	x.markedForClaims = addressesMarkedForClaims(x)
	x.takenOver = addressesTakenOver(x)
	x.earlierCluster = earlierCluster(x)
	return x
}

func modeOf(in Input) mode {
	switch {
	case in.Pool.Spec.Paused:
		return modePaused
	case in.Pool.Deleting():
		return modeDeleting
	case in.Invalid != nil:
		return modeInvalid
	case in.ListingProblem.Reason != "":
		return modeBlind
	}
	return modeServing
}

func indexAddresses(x *index) {
	x.onInstance, x.byRef = make(addressIndex, len(x.Addresses)), make(addressIndex, 2*len(x.Addresses))
	x.taggedNames = sets.New[string]()
	onPods := sets.New[string]()
	for i := range x.IPs {
		if ip := &x.IPs[i]; ip.OnPod() {
			onPods.Insert(ip.AddressID())
		}
	}
	for i := range x.Addresses {
		address := &x.Addresses[i]
		for _, ref := range address.Refs() {
			x.byRef[ref] = address
		}
		if !onPods.Has(address.ID) {
			x.onInstance[address.Association.InstanceID] = address
		}
		if x.ours(address) {
			x.taggedNames.Insert(address.Tags[v1alpha1.TagName])
		}
	}
	delete(x.onInstance, "")
}

func indexObjects(x *index) {
	x.wanted, x.objectNames, x.servedByOthers = wanted.NewIndex(x.IPs, nil), sets.New[string](), sets.New[string]()
	for i := range x.IPs {
		ip := &x.IPs[i]
		x.objectNames.Insert(ip.Name)
		if ip.Pool() != x.Pool.Name {
			x.servedByOthers.Insert(ip.Spec.NodeName, ip.HeldNode())
			continue
		}
		m := member{old: ip, name: ip.Name, claimRef: ip.Spec.ClaimRef, address: x.byRef.at(string(ip.AddressRef()))}
		if !ip.Deleting() {
			m.node = ip.Spec.NodeName
		}
		x.stored = append(x.stored, m)
		if ip.Claimed() {
			x.servedByOthers.Insert(ip.HeldNode())
		}
	}
	slices.SortFunc(x.stored, func(a, b member) int { return cmp.Compare(a.name, b.name) })
}

func indexNodes(x *index) {
	holders := holdersOf(x)
	x.noLongerSelected, x.mislabelled = noLongerSelected(x, holders), mislabelled(x, holders)
	x.nodes = make(map[string]*facts.Node, len(x.Nodes))
	for i := range x.Nodes {
		node := &x.Nodes[i]
		asks := x.Demand.Asks(x.Pool.Name, node.Labels) && !lostSelectedLabel(x, node, holders[node.Name])
		keeps := x.noLongerSelected.Has(node.Name) || x.mislabelled.Has(node.Name)
		if (asks || keeps) && node.Unsupported == "" {
			x.asking = append(x.asking, node)
			x.nodes[node.Name] = node
		}
	}
	slices.SortFunc(x.asking, func(a, b *facts.Node) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	x.servedInstances = sets.New[string]()
	for _, node := range x.asking {
		if x.Pool.Spec.Existing != nil && node.Instance != "" && x.responsibleFor(node) {
			x.servedInstances.Insert(node.Instance)
		}
	}
	if x.Pool.Spec.Handover.NotReadyAfter != nil {
		x.outages = facts.OutagesAmong(x.Nodes)
	}
}

func indexClaims(x *index) {
	x.allowedNamespaces, x.namedByClaims = sets.New[string](), sets.New[string]()
	if rules := x.Pool.Spec.Claims; rules != nil {
		selector, err := metav1.LabelSelectorAsSelector(rules.NamespaceSelector)
		for name, namespaceLabels := range x.Claims.Namespaces {
			if err == nil && selector.Matches(labels.Set(namespaceLabels)) {
				x.allowedNamespaces.Insert(name)
			}
		}
	}
	for i := range x.Claims.Items {
		claim := &x.Claims.Items[i]
		x.claims = append(x.claims, claim)
		if claim.Spec.Address != "" && x.allowedNamespaces.Has(claim.Namespace) {
			x.namedByClaims.Insert(claim.Spec.Address)
		}
	}
	slices.SortFunc(x.claims, func(a, b *v1alpha1.ExternalIPClaim) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func addressesWithoutObject(x *index) (found []*provider.Address) {
	for i := range x.Addresses {
		address := &x.Addresses[i]
		if (x.taggedAsMember(address) || x.selected(address)) && len(x.wanted.IPs(*address)) == 0 {
			found = append(found, address)
		}
	}
	slices.SortFunc(found, func(a, b *provider.Address) int {
		return cmp.Or(compare.TrueFirst(a.Bound(), b.Bound()),
			compare.TrueFirst(x.namedByClaims.Has(a.IP), x.namedByClaims.Has(b.IP)), cmp.Compare(a.ID, b.ID))
	})
	return found
}

func (x *index) seesCloud() bool { return x.ListingProblem.Reason == "" }

// mayAllocate reports whether the pool may ask the cloud for a new address now, maxAddresses aside.
func (x *index) mayAllocate() bool {
	return x.Pool.MayAllocate() && !x.ListingOutdated && !stoppedByRestore(x)
}

func (x *index) belowMaximum(count int) bool {
	return x.Pool.Spec.MaxAddresses == nil || count < int(*x.Pool.Spec.MaxAddresses)
}
