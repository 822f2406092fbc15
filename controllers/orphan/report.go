package orphan

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
)

// loadReport picks up the last leader's report, so that a restart neither hides an orphan nor repeats it.
func (s *Sweeper) loadReport(ctx context.Context) error {
	if s.configMap != nil {
		return nil
	}
	configMap := &corev1.ConfigMap{}
	configMap.Namespace, configMap.Name = s.Namespace, s.Scope.Name(report.Name)
	if err := s.Live.Get(ctx, client.ObjectKeyFromObject(configMap), configMap); client.IgnoreNotFound(err) != nil {
		return err
	}
	s.configMap = configMap
	s.reported, _ = report.Read(configMap) // One that somebody has garbled is written anew.
	return nil
}

func (s *Sweeper) wasReported(id string) bool {
	return slices.ContainsFunc(s.reported, func(a report.Entry) bool { return a.ID == id && a.Orphan() })
}

func (s *Sweeper) saveReport(ctx context.Context, entries []report.Entry) error {
	orphans := slices.DeleteFunc(slices.Clone(entries), func(a report.Entry) bool { return !a.Orphan() })
	metrics.Orphans.Set(float64(len(orphans)))
	if slices.Equal(entries, s.reported) {
		return nil
	}
	if err := s.storeReport(ctx, report.Write(s.configMap, entries)); err != nil {
		return err
	}
	for _, orphan := range orphans {
		if !s.wasReported(orphan.ID) {
			cause := fmt.Sprintf("%s (%s) is tagged for ExternalIP %s, but no object has it",
				orphan.IP, orphan.ID, orphan.Name)
			if orphan.UnreadableMark {
				cause += fmt.Sprintf(", and it is never released because its tags %s and %s do not give a time",
					v1alpha1.TagReleaseDate, v1alpha1.TagReleaseTime)
			}
			s.announce(ctx, orphan.ID, problems.Because(v1alpha1.ReasonOrphaned, cause).
				WithRemedy("apply an ExternalIP that adopts it, or release it"))
		}
	}
	s.reported = entries
	return nil
}

// storeReport saves the ConfigMap, unless editing it gave an error. After a failure it has to be read again.
func (s *Sweeper) storeReport(ctx context.Context, err error) error {
	metav1.SetMetaDataLabel(&s.configMap.ObjectMeta, v1alpha1.LabelReport, "unclaimed") // The released value.
	if err == nil && s.configMap.ResourceVersion == "" {
		err = s.Client.Create(ctx, s.configMap)
	} else if err == nil {
		err = s.Client.Update(ctx, s.configMap)
	}
	if err != nil {
		s.configMap = nil
	}
	return err
}

// announce records an Event on the report, since an orphan has no object of its own.
func (s *Sweeper) announce(ctx context.Context, id string, news problems.Problem) {
	log.FromContext(ctx).Info("Orphan", "address", id, "reason", news.Reason, "message", news.Message)
	s.Events.Record(s.configMap.DeepCopy(), news)
}
