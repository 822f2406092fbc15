package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/provider"
)

// gather reads a plan's input from the cache and the inventory.
func (r *Reconciler) gather(ctx context.Context, pool *v1alpha1.ExternalIPPool) (poolplan.Input, error) {
	var (
		nodes corev1.NodeList
		ips   v1alpha1.ExternalIPList
	)
	demand, err := lookup.Demand(ctx, r.Client)
	err = errors.Join(err,
		r.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy),
		r.Client.List(ctx, &ips, client.UnsafeDisableDeepCopy))
	// Addresses are read after objects: one whose object has gone is then never seen as it was before.
	in := poolplan.Input{
		Now: r.Timing.Now(), ClusterID: r.ClusterID, Pool: pool, Invalid: r.validate(pool),
		Demand: demand, IPs: ips.Items, Addresses: r.Inventory.Addresses(), ReleaseAfter: r.ReleaseAfter,
	}
	in.Region = r.Cloud.Capabilities().Region
	if locations := r.Cloud.Parts().Locations; locations != nil {
		in.Location = locations.RequestedLocation(pool.Spec.Template.Spec.CloudOptions)
	}

	named := sets.New[string]()
	for i := range in.IPs {
		if ip := &in.IPs[i]; ip.Pool() == pool.Name {
			named.Insert(ip.Spec.NodeName)
		}
	}
	in.Nodes = make([]facts.Node, 0, len(nodes.Items))
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if named.Has(node.Name) || demand.Asks(pool.Name, node.Labels) || demand.Selects(pool.Name, node.Labels) {
			in.Nodes = append(in.Nodes, lookup.NodeOf(node, r.Cloud))
		}
	}
	in.Instances = r.instanceChecks(in, nil)
	if err == nil { // Claims are read after members, to which the Service controller may have passed their endpoints.
		in.Claims, err = r.gatherClaims(ctx, in, nodes.Items)
	}
	return in, err
}

// validate finds what the schema cannot, or did not when the pool was stored.
func (r *Reconciler) validate(pool *v1alpha1.ExternalIPPool) error {
	if _, err := facts.Selector(pool.Spec.NodeSelector); err != nil {
		return fmt.Errorf("spec.nodeSelector: %w", err)
	}
	if rules := pool.Spec.Claims; rules != nil {
		_, namespaceErr := facts.Selector(rules.NamespaceSelector)
		_, nodeErr := facts.Selector(rules.NodeSelector)
		if err := cmp.Or(namespaceErr, nodeErr); err != nil {
			return fmt.Errorf("spec.claims: %w", err)
		}
		if rules.BindTo == v1alpha1.BindToPod && r.Cloud.Parts().PodNetwork == nil {
			return fmt.Errorf("spec.claims: %w", provider.ErrCannotBindToPods)
		}
	}
	if r.Cloud.Capabilities().TagsAreLabels && pool.Spec.Existing != nil {
		if err := r.Cloud.Validate(v1alpha1.AddressSpec{Tags: pool.Spec.Existing.Tags}); err != nil {
			return fmt.Errorf("spec.existing.tags: %w", err)
		}
	}
	template, path := pool.Spec.Template, field.NewPath("spec", "template", "metadata")
	faults := append(metavalidation.ValidateLabels(template.Metadata.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(template.Metadata.Annotations, path.Child("annotations"))...)
	if len(faults) > 0 {
		// Maps have no order, and the message must not change from pass to pass.
		return slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	return r.Cloud.Validate(template.Spec)
}
