package diagnose

import (
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

const (
	checkOperator = "check that the operator's pods run and read their log"
	// labelAPIServer marks the Lease that an API server renews every apiServerRenewal.
	labelAPIServer   = "apiserver.kubernetes.io/identity"
	apiServerRenewal = 10 * time.Second
	// takeOverTime is how long after a Lease has run out a standby may take to get it.
	takeOverTime = 5 * time.Second
)

// readOperatorDown returns zero if a replica leads, and also if the user may not read the Lease.
func readOperatorDown(ctx context.Context, reader client.Reader) (problems.Problem, error) {
	var leases coordinationv1.LeaseList
	notOfNodes := fields.OneTermNotEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)
	err := reader.List(ctx, &leases, client.MatchingFieldsSelector{Selector: notOfNodes})
	if apierrors.IsForbidden(err) {
		return problems.Problem{}, nil
	}
	return operatorDown(leases.Items, time.Now()), err
}

// operatorDown is zero unless the operator has a Lease, and no replica renews it.
func operatorDown(leases []coordinationv1.Lease, now time.Time) problems.Problem {
	now = clusterTime(leases, now)
	var lastActive time.Time
	for _, lease := range leases {
		if !strings.HasPrefix(lease.Name, kube.Component) {
			continue
		}
		validFor := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + takeOverTime
		if ptr.Deref(lease.Spec.HolderIdentity, "") != "" && now.Before(renewedAt(lease).Add(validFor)) {
			return problems.Problem{}
		}
		lastActive = timing.Latest(lastActive, renewedAt(lease))
	}
	if lastActive.IsZero() {
		return problems.Problem{}
	}
	cause := "the operator is down: no replica renews its Lease, so what follows is " +
		duration.HumanDuration(max(now.Sub(lastActive), 0)) + " old"
	return problems.Because(v1alpha1.ReasonOperatorDown, cause).WithRemedy(checkOperator)
}

// clusterTime corrects a user's clock that is off, by the Leases of the API servers.
func clusterTime(leases []coordinationv1.Lease, now time.Time) time.Time {
	var renewed time.Time
	for _, lease := range leases {
		if metav1.HasLabel(lease.ObjectMeta, labelAPIServer) {
			renewed = timing.Latest(renewed, renewedAt(lease))
		}
	}
	if renewed.IsZero() {
		return now
	}
	return timing.Earliest(timing.Latest(now, renewed), renewed.Add(apiServerRenewal))
}

func renewedAt(lease coordinationv1.Lease) time.Time {
	return ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime(lease.CreationTimestamp)).Time
}
