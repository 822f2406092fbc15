// Package installation looks after what an upgrade changes: the CRDs, the chart's pools and the cluster id.
package installation

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// reminderInterval is shorter than the hour for which the API server keeps an Event.
const reminderInterval = 30 * time.Minute

// Monitor runs on the leader, until it finds nothing wrong. It keeps the cluster id and its warnings in a ConfigMap.
type Monitor struct {
	kube.Cluster
	Inventory *inventory.Inventory
	Timing    timing.Timing
	Namespace string
	ClusterID string
	// AllowClusterIDChange accepts ClusterID whatever the id was before.
	AllowClusterIDChange bool

	// idAccepted saves every later allocation the check.
	idAccepted atomic.Bool
	// warned are the objects that have had an Event about said since saidAt.
	warned sets.Set[types.UID]
	said   string
	saidAt time.Time
}

// Start checks until ctx ends or nothing is wrong.
func (m *Monitor) Start(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName("installation")
	for {
		done, err := m.check(log.IntoContext(ctx, logger))
		pause := m.Timing.Resync / 2
		switch {
		case errors.Is(err, errNotListed):
			pause = m.Timing.Poll
		case err != nil && ctx.Err() == nil:
			logger.Error(err, "Cannot check the installation")
		case done:
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (m *Monitor) check(ctx context.Context) (done bool, err error) {
	record, err := m.readRecord(ctx)
	if err != nil {
		return false, err
	}
	earlier, err := m.earlierID(ctx, record)
	if err != nil {
		return false, err
	}
	gauge := metrics.InstallationProblem.WithLabelValues(string(v1alpha1.ReasonClusterIDChanged))
	if earlier == "" {
		gauge.Set(0)
		m.idAccepted.Store(true)
		return true, m.saveRecord(ctx, record, report.Installation{ClusterID: m.ClusterID})
	}
	gauge.Set(1)
	problem := idChanged(earlier, m.ClusterID)
	state := report.Installation{ClusterID: earlier, Warnings: []string{problem.Message}}
	return false, errors.Join(m.warn(ctx, problem), m.saveRecord(ctx, record, state))
}

// readRecord returns an empty ConfigMap if there is none.
func (m *Monitor) readRecord(ctx context.Context) (*corev1.ConfigMap, error) {
	record := &corev1.ConfigMap{}
	record.Namespace, record.Name = m.Namespace, m.Scope.Name(report.InstallationName)
	return record, client.IgnoreNotFound(m.Live.Get(ctx, client.ObjectKeyFromObject(record), record))
}

func (m *Monitor) saveRecord(ctx context.Context, record *corev1.ConfigMap, state report.Installation) error {
	if maps.Equal(record.Data, state.Data()) {
		return nil
	}
	record.Data = state.Data()
	metav1.SetMetaDataLabel(&record.ObjectMeta, v1alpha1.LabelReport, "installation")
	if record.ResourceVersion == "" {
		return m.Client.Create(ctx, record)
	}
	return m.Client.Update(ctx, record)
}

// warn logs a problem, and records it on the objects that users write, where `kubectl describe` shows it.
func (m *Monitor) warn(ctx context.Context, problem problems.Problem) error {
	if problem.Message != m.said || m.Timing.Since(m.saidAt) > reminderInterval {
		m.warned, m.said, m.saidAt = sets.New[types.UID](), problem.Message, m.Timing.Now()
		log.FromContext(ctx).Error(errors.New(problem.Message), "The installation needs attention",
			"reason", problem.Reason)
	}
	var (
		pools   v1alpha1.ExternalIPPoolList
		ips     v1alpha1.ExternalIPList
		objects []client.Object
	)
	err := errors.Join(m.Client.List(ctx, &pools), m.Client.List(ctx, &ips, client.UnsafeDisableDeepCopy))
	for i := range pools.Items {
		objects = append(objects, &pools.Items[i])
	}
	for i := range ips.Items {
		if ips.Items[i].Pool() == "" {
			objects = append(objects, &ips.Items[i])
		}
	}
	for _, object := range objects {
		if m.Scope.Has(object) && !m.warned.Has(object.GetUID()) {
			m.warned.Insert(object.GetUID())
			m.Events.Record(object, problem)
		}
	}
	return err
}
