package diagnose

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/poolplan"
)

func TestWhyExplainsAPool(t *testing.T) {
	served := func(ready corev1.ConditionStatus) *Snapshot {
		return withHolder("edge-1", v1alpha1.ExternalIPSpec{NodeName: "n1"}, ready)
	}
	unasked := served("True")
	unasked.nodes = nil
	full := withWaitingNode(v1alpha1.ExternalIPPoolStatus{
		WaitingNodes: 7, Remedy: "raise it",
		Conditions: failing(v1alpha1.ConditionReady, v1alpha1.ReasonPoolAtMaximum, "it is full; raise it"),
	}, corev1.Event{})
	for n := 2; n <= 7; n++ {
		node := full.nodes[0]
		node.Name = fmt.Sprint("n", n)
		full.nodes = append(full.nodes, node)
	}
	refusing := withWaitingNode(v1alpha1.ExternalIPPoolStatus{}, corev1.Event{})
	refusing.pools[0].Spec = v1alpha1.ExternalIPPoolSpec{
		SelectorOnly: new(true), NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}},
	}
	refusing.demand = poolplan.NewDemand(refusing.pools)
	for name, test := range map[string]struct {
		snapshot       *Snapshot
		detail, advice string
	}{
		"all served":        {served("True"), "members", "nothing"},
		"an unready holder": {served("False"), "node n1 is not Ready", "delete the Node"},
		"no node asks":      {unasked, "no node asks", "externalip.dev/pool=edge"},
		"many nodes wait":   {full, "2 more", "raise it"},
		"a refused node":    {refusing, "NodeNotSelected", "give the node the labels"},
	} {
		for _, argument := range []string{"edge", "pool/edge", "externalippool.externalip.dev/edge"} {
			g := NewWithT(t)
			why, err := test.snapshot.Why(argument)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(why.Chain[len(why.Chain)-1].Detail).To(ContainSubstring(test.detail), name)
			g.Expect(why.Advice).To(ContainSubstring(test.advice), name)
		}
	}
}

func TestANameMeansThePoolOnlyIfNothingElseHasIt(t *testing.T) {
	g, snapshot := NewWithT(t), withHolder("edge", v1alpha1.ExternalIPSpec{}, "True")
	g.Expect(snapshot.Why("edge")).To(HaveField("Chain", HaveExactElements(HaveField("Subject", "ExternalIP edge"))))
	g.Expect(snapshot.Why("pool/edge")).To(HaveField("Chain", HaveExactElements(HaveField("Subject", "pool edge"))))
	g.Expect(snapshot.Why("pool/n1")).Error().To(MatchError(`there is no pool "n1"`))
}
