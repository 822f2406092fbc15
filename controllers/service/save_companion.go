package service

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/internal/kube"
)

// saveCompanion reports whether there is a companion afterwards. A new one gets its IP last, when it has its source
// ranges and endpoints. One that exists follows the address even if its other changes are refused.
func (r *Reconciler) saveCompanion(
	ctx context.Context, in input, d decision, sources []discoveryv1.EndpointSlice,
) (exists bool, err error) {
	companion := r.companions().companionFor(in, d.ports)
	if in.companion == nil {
		if err := r.Client.Create(ctx, companion); err != nil {
			return false, behindIfExists(err)
		}
	} else if !equality.Semantic.DeepEqual(in.companion, companion) {
		if err = kube.Patch(ctx, r.Client, in.companion, companion); err != nil {
			companion = in.companion
		}
	}
	var mirrors []*discoveryv1.EndpointSlice
	for i := range sources {
		mirrors = append(mirrors, r.companions().mirrorOf(&sources[i], companion))
	}
	return true, errors.Join(err,
		r.saveMirrors(ctx, servedBy(companion), mirrors), r.saveVirtualIP(ctx, companion, d.privateIP))
}

// saveVirtualIP sets the IP whose packets kube-proxy takes for the companion, which may be none. It leaves the saved
// version in companion.
func (r *Reconciler) saveVirtualIP(ctx context.Context, companion *corev1.Service, ip string) error {
	changed := companion.DeepCopy()
	changed.Status.LoadBalancer = ingress(ip, corev1.LoadBalancerIPModeVIP)
	if err := r.saveStatus(ctx, companion, changed); err != nil {
		return err
	}
	changed.DeepCopyInto(companion)
	return nil
}

// saveMirrors deletes last, so that an endpoint which goes from one slice to another is never missing.
func (r *Reconciler) saveMirrors(
	ctx context.Context, service types.NamespacedName, wanted []*discoveryv1.EndpointSlice,
) error {
	var list discoveryv1.EndpointSliceList
	if err := r.caches.own.List(ctx, &list, client.MatchingFields{byKey: service.String()}); err != nil {
		return err
	}
	existing := map[string]*discoveryv1.EndpointSlice{}
	for i := range list.Items {
		existing[list.Items[i].Name] = &list.Items[i]
	}
	for _, mirror := range wanted {
		if err := r.saveMirror(ctx, existing[mirror.Name], mirror); err != nil {
			return err
		}
		delete(existing, mirror.Name)
	}
	for _, surplus := range existing {
		if err := r.remove(ctx, surplus); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) saveMirror(ctx context.Context, old, wanted *discoveryv1.EndpointSlice) error {
	if old == nil {
		return behindIfExists(r.Client.Create(ctx, wanted))
	}
	changed := old.DeepCopy()
	changed.Labels, changed.OwnerReferences = labels.Merge(old.Labels, wanted.Labels), wanted.OwnerReferences
	changed.Ports, changed.Endpoints = wanted.Ports, wanted.Endpoints
	if equality.Semantic.DeepEqual(old, changed) {
		return nil
	}
	return r.Client.Update(ctx, changed)
}

// removeCompanion takes nil for a companion that is gone, and may have left slices.
func (r *Reconciler) removeCompanion(
	ctx context.Context, service types.NamespacedName, companion *corev1.Service,
) error {
	if companion != nil {
		if err := r.remove(ctx, companion); err != nil {
			return err
		}
	}
	return r.saveMirrors(ctx, service, nil)
}
