package externalip

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// save writes what differs, on condition that the object has not changed. Metadata goes first, so that the
// finalizer and the address's id are in place before any status that depends on them.
func (p *pass) save(ctx context.Context, wanted *v1alpha1.ExternalIP) error {
	if !slices.Equal(p.ip.Finalizers, wanted.Finalizers) || !maps.Equal(p.ip.Annotations, wanted.Annotations) {
		changed := p.ip.DeepCopy()
		changed.Finalizers, changed.Annotations = wanted.Finalizers, wanted.Annotations
		gone := changed.DeletionTimestamp != nil && len(changed.Finalizers) == 0
		if err := kube.Patch(ctx, p.Client, p.ip, changed); err != nil {
			return err
		}
		if gone {
			p.announceRemoval(ctx, p.ip, wanted)
			p.ip = nil
			return nil
		}
		p.ip = changed
		p.writes.Saved(changed)
	}
	if equality.Semantic.DeepEqual(p.ip.Status, wanted.Status) {
		return nil
	}
	changed := p.ip.DeepCopy()
	changed.ManagedFields, changed.Status = nil, *wanted.Status.DeepCopy()
	if err := p.Client.Status().Update(ctx, changed); err != nil {
		return err
	}
	p.announceRemoval(ctx, p.ip, wanted)
	p.ip = changed
	p.writes.Saved(changed)
	return nil
}
