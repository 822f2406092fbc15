package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/provider"
)

const namesShown = 3

// objects are what check compares with the cloud.
type objects struct {
	// nodes are at most provider.BatchSize.
	nodes []corev1.Node
	ips   []v1alpha1.ExternalIP
	pools []v1alpha1.ExternalIPPool
	scope kube.Scope
}

// readObjects finds only nodes before the CRDs are installed.
func readObjects(ctx context.Context) (objects, error) {
	reader, err := clusterReader()
	if err != nil {
		return objects{}, err
	}
	var (
		nodes corev1.NodeList
		ips   v1alpha1.ExternalIPList
		pools v1alpha1.ExternalIPPoolList
	)
	if err := reader.List(ctx, &nodes, client.Limit(provider.BatchSize)); err != nil {
		return objects{}, err
	}
	if err := errors.Join(reader.List(ctx, &ips), reader.List(ctx, &pools)); err != nil && !meta.IsNoMatchError(err) {
		return objects{}, err
	}
	return objects{nodes: nodes.Items, ips: ips.Items, pools: pools.Items}, nil
}

// check returns its own findings, and what the provider can test with.
func (o objects) check(
	ctx context.Context, cloud provider.Reader, clusterID string,
) (provider.CheckRequest, []provider.Finding) {
	request := provider.CheckRequest{ClusterID: clusterID}
	var unsupported error
	for i := range o.nodes {
		id, err := cloud.InstanceID(&o.nodes[i])
		if unsupported = cmp.Or(unsupported, err); id != "" {
			request.InstanceIDs = append(request.InstanceIDs, id)
		}
	}
	findings := []provider.Finding{checkInstances(ctx, cloud, request.InstanceIDs, unsupported)}
	addresses, err := cloud.List(ctx)
	if err != nil {
		unread := provider.Finding{Subject: "cluster id, adoption", Verdict: provider.Untested, Detail: err.Error()}
		return request, append(findings, unread)
	}
	findings = append(findings, o.checkClusterID(addresses, request))
	for _, wish := range o.adoptions() {
		matched, finding := wish.check(addresses, clusterID)
		request.ToAdopt, findings = append(request.ToAdopt, matched...), append(findings, finding)
	}
	return request, findings
}

func checkInstances(ctx context.Context, cloud provider.Reader, ids []string, unsupported error) provider.Finding {
	finding := provider.Finding{Subject: "nodes", Verdict: provider.Untested, Detail: "no node names its instance yet"}
	if len(ids) == 0 {
		if unsupported != nil {
			finding.Verdict = provider.Failed
			finding.Detail = "no node can hold an address, so check --provider: " + unsupported.Error()
		}
		return finding
	}
	found, err := cloud.Instances(ctx, ids)
	if err != nil {
		return provider.CallFinding(finding.Subject, err)
	}
	missing := sets.New(ids...)
	for _, instance := range found {
		if missing.Delete(instance.ID); instance.Unverified {
			finding.Detail = "this role may not ask which instances exist"
			return finding
		}
	}
	absent := fmt.Sprintf("this account does not show %s in %s",
		prose.List(sets.List(missing), namesShown), cloud.Capabilities().Region)
	switch {
	case len(found) == 0:
		finding.Verdict, finding.Detail = provider.Failed, absent+", so check the credentials and --region"
	case missing.Len() > 0:
		finding.Verdict, finding.Detail = provider.Warning, absent+"; delete a Node whose instance has ended"
	default:
		finding.Verdict, finding.Detail = provider.Passed, fmt.Sprint("the cloud shows ", len(found),
			" of their instances")
	}
	return finding
}

// checkClusterID looks at the addresses that ExternalIPs have owned, and at those on the nodes. Under a watch filter,
// the latter may be another installation's.
func (o objects) checkClusterID(addresses []provider.Address, request provider.CheckRequest) provider.Finding {
	owned, ids := sets.New[string](), sets.New[string]()
	for i := range o.ips {
		if ip := &o.ips[i]; o.scope.Has(ip) && !ip.ObserveOnly() && ip.Status.Origin != "" {
			owned.Insert(ip.AddressID())
		}
	}
	for _, address := range addresses {
		onNode := o.scope == "" && slices.Contains(request.InstanceIDs, address.Association.InstanceID)
		if onNode || owned.Has(address.ID) {
			ids.Insert(ownership.Of(address.Tags).Cluster)
		}
	}
	finding := provider.Finding{Subject: "cluster id", Verdict: provider.Passed, Detail: request.ClusterID}
	others := prose.List(sets.List(ids.Clone().Delete("", request.ClusterID)), namesShown)
	switch {
	case others == "":
	case ids.Has(request.ClusterID):
		finding.Verdict, finding.Detail = provider.Warning, "some of the cluster's addresses have the id "+others
	default:
		finding.Verdict = provider.Failed
		finding.Detail = fmt.Sprintf("the cluster's addresses have the id %s, and not %s; set --cluster-id (clusterID)",
			others, request.ClusterID)
	}
	return finding
}

// adoption is an address that an object names, or the tags by which a pool selects some.
type adoption struct {
	object       string
	ref          v1alpha1.AddressRef
	tags         map[string]string
	takeOverFrom v1alpha1.ClusterID
}

func (o objects) adoptions() (all []adoption) {
	for i := range o.ips {
		ip := &o.ips[i]
		if existing := ip.Spec.Existing; existing != nil && o.scope.Has(ip) && !ip.ObserveOnly() && ip.Pool() == "" {
			all = append(all, adoption{"ExternalIP " + ip.Name, existing.Address, nil, existing.TakeOverFrom})
		}
	}
	for i := range o.pools {
		pool := &o.pools[i]
		existing := pool.Spec.Existing
		if existing == nil || !o.scope.Has(pool) {
			continue
		}
		for _, ref := range existing.Addresses {
			all = append(all, adoption{"pool " + pool.Name, ref, nil, existing.TakeOverFrom})
		}
		if len(existing.Tags) > 0 {
			all = append(all, adoption{"pool " + pool.Name, "", existing.Tags, existing.TakeOverFrom})
		}
	}
	return all
}

func (a adoption) selects(address provider.Address) bool {
	if a.ref != "" {
		return address.Is(a.ref)
	}
	var byTags v1alpha1.ExternalIPPool
	byTags.Spec.Existing = &v1alpha1.ExistingAddresses{Tags: a.tags}
	return poolplan.SelectsAddress(&byTags, address)
}

// check returns the addresses that the operator would tag. Tags may select more than can be adopted, but must select
// something that can.
func (a adoption) check(addresses []provider.Address, clusterID string) (toTag []provider.Address, _ provider.Finding) {
	finding := provider.Finding{
		Subject: cmp.Or(string(a.ref), "the tags") + " of " + a.object, Verdict: provider.Failed,
		Detail: "this account and region have no such address",
	}
	usable := 0
	for _, address := range addresses {
		switch owner := ownership.Of(address.Tags).Cluster; {
		case !a.selects(address):
		case address.Unusable != "":
			finding.Detail = address.IP + " cannot be adopted: " + address.Unusable
		case owner == clusterID:
			usable++
		case owner != "" && owner != string(a.takeOverFrom):
			finding.Detail = fmt.Sprintf("%s belongs to the cluster %s; to take it, set existing.takeOverFrom",
				address.IP, owner)
		default:
			usable, toTag = usable+1, append(toTag, address)
		}
	}
	if usable > 0 {
		finding.Verdict = provider.Passed
		finding.Detail = fmt.Sprintf("%d adopted, %d to be adopted", usable-len(toTag), len(toTag))
	}
	return toTag, finding
}
