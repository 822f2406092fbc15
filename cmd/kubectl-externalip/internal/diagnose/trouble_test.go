package diagnose

import (
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/report"
)

func printed(g Gomega, result interface{ Print(w io.Writer) error }) string {
	var text strings.Builder
	g.Expect(result.Print(&text)).To(Succeed())
	return text.String()
}

func TestTheLeaseShowsWhetherTheOperatorIsDown(t *testing.T) {
	now := time.Now()
	lease := func(name, holder string, age time.Duration) coordinationv1.Lease {
		return coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)),
			RenewTime: &metav1.MicroTime{Time: now.Add(-age)},
		}}
	}
	apiServer := lease("apiserver-1", "a", 4*time.Second)
	apiServer.Labels = map[string]string{labelAPIServer: "kube-apiserver"}
	type leases = []coordinationv1.Lease
	for name, row := range map[string]struct {
		leases    leases
		userClock time.Duration
		age       string
	}{
		"no election":          {leases: leases{lease("other", "", time.Hour)}},
		"leading":              {leases: leases{lease(kube.Component, "a", 2*time.Second)}},
		"a standby takes over": {leases: leases{lease(kube.Component, "a", 17*time.Second)}},
		"frozen":               {leases: leases{lease(kube.Component, "a", 25*time.Second)}, age: "25s old"},
		"stopped":              {leases: leases{lease(kube.Component, "", 3*time.Second)}, age: "3s old"},
		"a clock that is fast": {leases{apiServer, lease(kube.Component, "a", 2*time.Second)}, time.Hour, ""},
		"a clock that is slow": {leases{apiServer, lease(kube.Component, "a", 64*time.Second)}, -time.Hour, "60s old"},
	} {
		t.Run(name, func(t *testing.T) {
			g, down := NewWithT(t), operatorDown(row.leases, now.Add(row.userClock))
			g.Expect(down.Reason == v1alpha1.ReasonOperatorDown).To(Equal(row.age != ""))
			g.Expect(down.Cause()).To(HaveSuffix(row.age))
		})
	}
}

func TestEveryAnswerBeginsWithAnOperatorThatIsDown(t *testing.T) {
	g, snapshot := NewWithT(t), withHolder("sip", v1alpha1.ExternalIPSpec{NodeName: "n1"}, "True")
	snapshot.operatorDown = operatorDown([]coordinationv1.Lease{{
		ObjectMeta: metav1.ObjectMeta{Name: kube.Component, CreationTimestamp: metav1.Now()},
	}}, time.Now())
	claims := &Namespace{claims: []v1alpha1.ExternalIPClaim{{}}, operatorDown: snapshot.operatorDown}
	claims.claims[0].Name = "sip"

	g.Expect(printed(g, snapshot.Status())).To(MatchRegexp(`(?s)^OperatorDown: .* old\n.*EXTERNALIP`))
	g.Expect(printed(g, claims.Status())).To(HavePrefix("OperatorDown: "))
	for _, why := range []func(string) (*Explanation, error){snapshot.Why, claims.WhyClaim} {
		g.Expect(why("sip")).To(And(HaveField("Reason", v1alpha1.ReasonOperatorDown),
			HaveField("Advice", checkOperator),
			HaveField("Chain", ContainElement(HaveField("Subject", HaveSuffix("sip"))))))
	}
}

func TestStatusAndWhyAgree(t *testing.T) {
	conditions := func(s *Snapshot) *[]metav1.Condition { return &s.ips[0].Status.Conditions }
	holderDown := func(reason v1alpha1.Reason) func(*Snapshot) {
		return func(s *Snapshot) {
			s.nodes[0].Status.Conditions[0].Status = corev1.ConditionFalse
			s.ips[0].Status.OnlyHolderDown = true
			*conditions(s) = append(failing(v1alpha1.ConditionReady, reason, "it is down; repair it"), metav1.Condition{
				Type: v1alpha1.ConditionHolderDown, Status: "True", Reason: string(reason), Message: "down",
			})
		}
	}
	for name, row := range map[string]struct {
		change         func(*Snapshot)
		object, remedy string
	}{
		"healthy":        {change: func(*Snapshot) {}},
		"a wobble":       {change: func(s *Snapshot) { s.nodes[0].Status.Conditions[0].Status = "False" }},
		"a new node":     {change: holderDown(v1alpha1.ReasonNodeStarting)},
		"a retired node": {change: holderDown(v1alpha1.ReasonNodeLeaving)},
		"on its way": {change: func(s *Snapshot) {
			*conditions(s) = failing(v1alpha1.ConditionAssociated, v1alpha1.ReasonAssociating, "binding")
		}},
		"a dead node": {holderDown(v1alpha1.ReasonNodeNotReady), "extip/edge-1", "^repair the node, or delete"},
		"no standby": {func(s *Snapshot) {
			*conditions(s) = failing(v1alpha1.ConditionFailoverReady, v1alpha1.ReasonNoStandby, "none; add one")
		}, "extip/edge-1", "^add one$"},
		"never handled": {func(s *Snapshot) {
			s.ips[0].Generation, *conditions(s) = 1, nil
		}, "extip/edge-1", "watch-filter"},
		"a blocked deletion of the pool": {func(s *Snapshot) {
			pool := &s.pools[0]
			pool.DeletionTimestamp, pool.Finalizers = new(metav1.Now()), []string{v1alpha1.Finalizer}
			pool.Spec.DeletionProtection = true
		}, "pool/edge", "deletionProtection"},
	} {
		t.Run(name, func(t *testing.T) {
			g, snapshot := NewWithT(t), withHolder("edge-1", v1alpha1.ExternalIPSpec{NodeName: "n1"}, "True")
			row.change(snapshot)
			status := snapshot.Status()
			if row.object == "" {
				g.Expect(printed(g, status)).To(HavePrefix("Nothing is wrong.\n\n"))
				return
			}
			g.Expect(status.Problems[0]).
				To(And(HaveField("Object", row.object), HaveField("Remedy", MatchRegexp(row.remedy))))
			for _, trouble := range status.Problems {
				g.Expect(snapshot.Why(trouble.Object)).
					To(And(HaveField("Reason", trouble.Reason), HaveField("Advice", trouble.Remedy)))
			}
		})
	}
}

func TestStatusBeginsWithWarningsAndCountsOrphans(t *testing.T) {
	g := NewWithT(t)
	snapshot := &Snapshot{
		warnings:      []string{"the id has changed; set it back"},
		withoutObject: []report.Entry{{ID: "stray"}, {ID: "kept", Retained: true}},
	}
	g.Expect(printed(g, snapshot.Status())).
		To(MatchRegexp(`^Installation: the id has changed\n  What to do: set it back\nOrphaned: .*\(1, `))
}
