package externalip

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// requests are the annotations by which a user asks for something.
var requests = []string{v1alpha1.AnnotationMoveTo, v1alpha1.AnnotationForgetRefusal}

// save writes what differs, on condition that the object has not changed. Metadata goes first, so that the
// finalizer and the address's id are in place before any status that depends on them. A request goes last, since
// whoever sees it go reads the answer in the status next.
func (p *pass) save(ctx context.Context, wanted *v1alpha1.ExternalIP) error {
	if p.failsOver {
		ctx = kube.Urgent(ctx)
	}
	for _, key := range requests {
		if value, asked := p.ip.Annotations[key]; asked && !metav1.HasAnnotation(wanted.ObjectMeta, key) {
			answered := wanted.DeepCopy()
			metav1.SetMetaDataAnnotation(&answered.ObjectMeta, key, value)
			if err := p.save(ctx, answered); err != nil || p.ip == nil {
				return err
			}
		}
	}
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
