package orphan

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
)

func (s *Sweeper) emptyReport() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Scope.Name(report.Name)}}
}

// loadReport picks up the last leader's report, so that a restart neither hides an orphan nor repeats it.
func (s *Sweeper) loadReport(ctx context.Context) error {
	if s.configMap != nil {
		return nil
	}
	configMap := s.emptyReport()
	if err := s.Live.Get(ctx, client.ObjectKeyFromObject(configMap), configMap); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the report: %w", err)
	}
	s.configMap = configMap
	s.reported, _ = report.Read(configMap) // One that somebody has garbled is written anew.
	return nil
}

func reportedOrphans(reported report.Report) sets.Set[string] {
	ids := sets.New[string]()
	for _, entry := range reported.Addresses {
		if entry.Orphan() {
			ids.Insert(entry.ID)
		}
	}
	return ids
}

// saveReport writes the report if it has changed, and announces the orphans that it lists for the first time.
func (s *Sweeper) saveReport(ctx context.Context, entries []report.Entry, groups []report.Group) error {
	current := report.New(entries, groups)
	metrics.Orphans.Set(float64(reportedOrphans(current).Len() + current.Unlisted.Orphans))
	metrics.OrphanGroups.Set(float64(len(groups)))
	if s.configMap == nil || current.Equal(s.reported) {
		return nil
	}
	if err := s.storeReport(ctx, current); err != nil {
		s.configMap = nil // It has to be read again.
		return fmt.Errorf("saving the report: %w", err)
	}
	known := reportedOrphans(s.reported)
	for _, entry := range current.Addresses {
		if entry.Orphan() && !known.Has(entry.ID) {
			s.announce(ctx, entry.ID, orphaned(entry))
		}
	}
	for _, group := range current.Groups {
		if !slices.Contains(s.reported.Groups, group) {
			s.announce(ctx, group.ID, s.groupOrphaned(group))
		}
	}
	s.reported = current
	return nil
}

func (s *Sweeper) storeReport(ctx context.Context, current report.Report) error {
	if err := current.Write(s.configMap); err != nil {
		return err
	}
	metav1.SetMetaDataLabel(&s.configMap.ObjectMeta, v1alpha1.LabelReport, "unclaimed") // The released value.
	if s.configMap.ResourceVersion == "" {
		return s.Client.Create(ctx, s.configMap)
	}
	return s.Client.Update(ctx, s.configMap)
}

func orphaned(entry report.Entry) problems.Problem {
	cause := fmt.Sprintf("%s (%s) is tagged for ExternalIP %s, but no object has it", entry.IP, entry.ID, entry.Name)
	release := "release it in the cloud's console"
	if entry.UnreadableMark {
		cause += fmt.Sprintf(", and it never comes due because its tags %s and %s do not give a time",
			v1alpha1.TagReleaseDate, v1alpha1.TagReleaseTime)
		release = "run `kubectl externalip release " + entry.IP + "`"
	}
	return problems.Because(v1alpha1.ReasonOrphaned, cause).
		WithRemedy("apply an ExternalIP that adopts it, or " + release)
}

// eventTarget is the report, since an orphan has no object of its own.
func (s *Sweeper) eventTarget() *corev1.ConfigMap {
	target := s.emptyReport()
	if s.configMap != nil {
		target.UID = s.configMap.UID
	}
	return target
}

func (s *Sweeper) announce(ctx context.Context, id string, news problems.Problem) {
	log.FromContext(ctx).Info("Orphan", "address", id, "reason", news.Reason, "message", news.Message)
	s.Events.Record(s.eventTarget(), news)
}
