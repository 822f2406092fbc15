package world

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Backup returns this world's custom resources as a backup tool would create them again: with no uid, owner or status.
// It leaves out those that are being deleted.
func (w *World) Backup() (objects []client.Object) {
	add := func(from, restored client.Object) {
		if from.GetDeletionTimestamp() != nil {
			return
		}
		restored.SetNamespace(from.GetNamespace())
		restored.SetName(from.GetName())
		restored.SetLabels(from.GetLabels())
		restored.SetAnnotations(from.GetAnnotations())
		restored.SetFinalizers(from.GetFinalizers())
		objects = append(objects, restored)
	}
	for _, ip := range w.IPs() {
		add(&ip, &v1alpha1.ExternalIP{Spec: ip.Spec})
	}
	for _, pool := range w.Pools() {
		add(&pool, &v1alpha1.ExternalIPPool{Spec: pool.Spec})
	}
	for _, claim := range w.Claims() {
		add(&claim, &v1alpha1.ExternalIPClaim{Spec: claim.Spec})
	}
	for _, fw := range w.Firewalls() {
		add(&fw, &v1alpha1.ExternalIPFirewall{Spec: fw.Spec})
	}
	return objects
}

// Restore creates an object of a backup, unless the operator has already made one of its name.
func (w *World) Restore(object client.Object) {
	w.Logf("restoring %T %s", object, object.GetName())
	w.Must(client.IgnoreAlreadyExists(w.Client.Create(w.Ctx, object)))
}
