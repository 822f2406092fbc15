package pool

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

func TestReady(t *testing.T) {
	problem := problems.Because(v1alpha1.ReasonQuotaExceeded, "the cause").WithRemedy("the remedy")
	pending := poolplan.Wait{Node: "a", Problem: problems.Because(v1alpha1.ReasonMemberPending, "soon")}
	failure := errors.New("no route")
	for name, c := range map[string]struct {
		plan       poolplan.Plan
		listingErr error
		ready      bool
		want       problems.Problem
	}{
		"at rest":      {ready: true, want: problems.Because(v1alpha1.ReasonServed, "no node waits")},
		"with a note":  {plan: poolplan.Plan{Notes: []problems.Problem{problem}}, ready: true, want: problem},
		"with a fault": {plan: poolplan.Plan{Faults: []problems.Problem{problem}}, want: problem},
		"with a wait that needs attention": {
			plan: poolplan.Plan{Waiting: []poolplan.Wait{pending, {Node: "b", Problem: problem}}},
			want: problem.WithCause("node b waits: the cause"),
		},
		"after a failed listing": {
			listingErr: failure, ready: true, want: problems.Because(v1alpha1.ReasonServed, "no node waits"),
		},
		"after a failed listing while a node waits": {
			plan: poolplan.Plan{Waiting: []poolplan.Wait{pending}}, listingErr: failure,
			want: lifecycle.Explain(failure),
		},
		"in another account": {
			listingErr: inventory.ErrCloudMismatch, want: lifecycle.Explain(inventory.ErrCloudMismatch),
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, pool := NewWithT(t), &v1alpha1.ExternalIPPool{}
			status := withStatus(pool, withListingFailure(c.plan, pool, c.listingErr)).Status
			g.Expect(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)).To(Equal(c.ready))
			g.Expect(problems.Of(status.Conditions, v1alpha1.ConditionReady).Message).To(Equal(c.want.Message))
			g.Expect(status.Remedy).To(Equal(c.want.Remedy()))
		})
	}
}
