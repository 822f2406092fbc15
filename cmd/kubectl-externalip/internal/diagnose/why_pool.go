package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// shownProblems is how many of a pool's nodes, and of its members, get a line of their own.
const shownProblems = 5

func (s *Snapshot) explainPool(e *Explanation, pool *v1alpha1.ExternalIPPool) {
	subject, conditions := "pool "+pool.Name, pool.Status.Conditions
	if problem := s.poolProblem(pool.Name); problem.Message != "" {
		e.addProblem(subject, problem)
		return
	}
	e.addOK(subject, countsOf(pool))
	for _, step := range []struct{ subject, condition string }{
		{"service", v1alpha1.ConditionReady},
		{"DNS", v1alpha1.ConditionDNSReady},
	} {
		if meta.IsStatusConditionFalse(conditions, step.condition) {
			e.addProblem(step.subject, storedProblem(conditions, step.condition, pool.Status.Remedy))
		}
	}
	if pool.DeletionBlocked() {
		e.addProblem("deletion", problems.PoolDeletionBlocked(pool))
	}
	s.explainNodesOf(e, pool)
	s.explainMembers(e, pool)
}

func (s *Snapshot) explainNodesOf(e *Explanation, pool *v1alpha1.ExternalIPPool) {
	chosen := map[string]bool{}
	for _, ip := range s.ips {
		chosen[ip.Spec.NodeName], chosen[ip.Status.NodeName] = true, true
	}
	asking, unserved := 0, 0
	for i := range s.nodes {
		node := &s.nodes[i]
		if s.demand.Winner(node.Labels) != pool.Name {
			continue
		}
		asking++
		if chosen[node.Name] {
			continue
		}
		unserved++
		if unserved <= shownProblems {
			e.addProblem("node "+node.Name, cmp.Or(s.demand.Refusal(node.Labels), s.whyUnserved(node, pool)))
		}
	}
	e.addRest("nodes", unserved, "kubectl externalip status")

	if pool.Spec.Claims != nil {
		return // It may well serve only claims.
	}
	if asking == 0 && pool.Spec.NodeSelector != nil {
		e.addProblem("nodes", problems.Because("", "no node asks this pool").WithRemedy(
			"if one should, check spec.nodeSelector ("+metav1.FormatLabelSelector(pool.Spec.NodeSelector)+")"))
	} else if asking == 0 {
		e.addProblem("nodes", problems.Because("", "no node asks this pool").WithRemedy(
			fmt.Sprintf("if one should, run kubectl label node NODE %s=%s", v1alpha1.LabelPool, pool.Name)))
	}
}

func (s *Snapshot) explainMembers(e *Explanation, pool *v1alpha1.ExternalIPPool) {
	troubled := 0
	for i := range s.ips {
		member := &s.ips[i]
		if member.Pool() != pool.Name {
			continue
		}
		var why Explanation
		s.explainIP(&why, member)
		broken := slices.IndexFunc(why.Chain, func(link Link) bool { return !link.OK })
		if broken < 0 {
			continue
		}
		troubled++
		if troubled <= shownProblems {
			e.Chain = append(e.Chain, Link{Subject: "ExternalIP " + member.Name, Detail: why.Chain[broken].Detail})
		}
		e.consider(why.worst)
	}
	e.addRest("members", troubled, "kubectl externalip status")
}

// addRest counts the problems that got no line of their own.
func (e *Explanation) addRest(subject string, count int, listedIn string) {
	if count > shownProblems {
		cause := fmt.Sprintf("%d more, which %s lists", count-shownProblems, listedIn)
		e.addProblem(subject, problems.Because("", cause))
	}
}
