package frozen

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// Intend returns the object that must be saved, by a conditional write, before a step's call goes out.
func Intend(step Step, clusterID string, now time.Time) *v1alpha1.ExternalIP {
	ip := step.Object.DeepCopy()
	status := &ip.Status
	switch step.Action {
	case Choose:
		metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationAddressID, step.Address.ID)
	case LetGo:
		controllerutil.RemoveFinalizer(ip, v1alpha1.Finalizer)
	case Allocate:
		status.Attempt = &v1alpha1.Attempt{ID: step.Attempt, SentAt: stamp(now)}
		status.TagKeys = slices.Sorted(maps.Keys(ip.Spec.Tags))
	case Adopt:
		status.Attempt = &v1alpha1.Attempt{ID: step.Attempt, SentAt: stamp(now)}
		if from := ownership.Of(step.Address.Tags).Cluster; from != "" && from != clusterID {
			status.TakeOver = &v1alpha1.TakeOver{From: v1alpha1.ClusterID(from), InstanceID: step.Address.Association.InstanceID, Since: stamp(now)}
		}
	case Associate:
		status.Binding = bindingTo(step.Target, now)
	default:
	}
	return ip
}

// Record returns the object with the outcome of a step's call. allocated is what Allocate returned.
func Record(saved *v1alpha1.ExternalIP, action Action, allocated provider.Address, err error, now time.Time) *v1alpha1.ExternalIP {
	ip := saved.DeepCopy()
	status, kind := &ip.Status, provider.KindOf(err)
	switch {
	// The wait for an unknown outcome counts from here, since a timeout has used up part of it.
	case kind == provider.OutcomeUnknown && (action == Allocate || action == Adopt):
		status.Attempt.SentAt = stamp(now)
	case kind == provider.OutcomeUnknown && action == Associate:
		status.Binding.Since = stamp(now)
	case kind == provider.OutcomeUnknown:
	case action == Allocate && err == nil && !allocated.Busy:
		metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationAddressID, allocated.ID)
	case action == Allocate && err == nil:
		status.Attempt.AddressID = allocated.ID
	case action == Allocate && (kind == provider.TokenSpent || kind == provider.Rejected):
		status.Attempt = &v1alpha1.Attempt{ID: nextAttemptID(status.Attempt.ID)}
	case (action == Allocate || action == Adopt) && err != nil:
		status.Attempt.SentAt = nil
	case (action == Associate && err != nil || action == Disassociate && err == nil) && status.Binding != nil:
		status.Binding.Since = nil
	}
	return ip
}

// SameIntent reports whether two versions of an object record the same call, so that its outcome fits both.
func SameIntent(a, b *v1alpha1.ExternalIP) bool {
	return a.UID == b.UID && a.AddressID() == b.AddressID() &&
		equality.Semantic.DeepEqual(a.Status.Attempt, b.Status.Attempt) && equality.Semantic.DeepEqual(a.Status.Binding, b.Status.Binding)
}

func bindingTo(choice placement.Choice, now time.Time) *v1alpha1.Binding {
	return &v1alpha1.Binding{NodeName: choice.Node.Name, InstanceID: choice.Node.Instance, PodUID: choice.Pod, Since: stamp(now)}
}
