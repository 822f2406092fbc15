package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
)

// everyNode stands for an empty selector, which a pool refuses. A DaemonSet does not run on Fargate either.
var everyNode = metav1.LabelSelectorRequirement{
	Key: "eks.amazonaws.com/compute-type", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"fargate"},
}

// kubeipNodes returns the selector for the nodes that an agent runs on. If there is none, it returns the step that
// labels them instead.
func (p *Plan) kubeipNodes(agent kubeipAgent, nodes []corev1.Node) (*metav1.LabelSelector, []Step) {
	selector, err := selectorOf(&agent.daemonSet.Spec.Template.Spec)
	if err == nil {
		err = checkTolerated(agent, selector, nodes)
	}
	if err == nil {
		return selector, nil
	}
	label := v1alpha1.LabelPool + "=" + agent.pool
	p.caveat("Pool %s has no nodeSelector, because %v. Add the label %s to the templates of its nodes.",
		agent.pool, err, label)
	if len(agent.nodes) == 0 {
		return nil, nil
	}
	var names []string
	for _, node := range agent.nodes {
		names = append(names, node.Name)
	}
	return nil, []Step{{
		Text:     "Label the nodes that kubeip served, so that they ask pool " + agent.pool + " for their addresses.",
		Commands: []string{"kubectl label nodes " + strings.Join(names, " ") + " " + label},
	}}
}

// selectorOf joins a pod's node selector and its required node affinity.
func selectorOf(pod *corev1.PodSpec) (*metav1.LabelSelector, error) {
	selector := &metav1.LabelSelector{MatchLabels: pod.NodeSelector}
	terms := requiredTerms(pod)
	if len(terms) > 1 {
		return nil, errors.New("kubeip's node affinity has several alternative terms")
	}
	for _, term := range terms {
		if len(term.MatchFields) > 0 || len(term.MatchExpressions) == 0 {
			return nil, errors.New("kubeip's node affinity does not go by labels alone")
		}
		for _, expression := range term.MatchExpressions {
			if expression.Operator == corev1.NodeSelectorOpGt || expression.Operator == corev1.NodeSelectorOpLt {
				return nil, errors.New("kubeip's node affinity compares numbers")
			}
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key:      expression.Key,
				Operator: metav1.LabelSelectorOperator(expression.Operator),
				Values:   expression.Values,
			})
		}
	}
	if len(selector.MatchLabels) == 0 && len(selector.MatchExpressions) == 0 {
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{everyNode}
	}
	return selector, nil
}

func requiredTerms(pod *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return nil
	}
	if required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.NodeSelectorTerms
	}
	return nil
}

// checkTolerated fails if a taint keeps kubeip off a node that the selector matches. A pool ignores taints, and
// would replace that node's public IP.
func checkTolerated(agent kubeipAgent, selector *metav1.LabelSelector, nodes []corev1.Node) error {
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		served := slices.ContainsFunc(agent.nodes, func(other corev1.Node) bool { return other.Name == node.Name })
		if served || !matcher.Matches(labels.Set(node.Labels)) {
			continue
		}
		for _, taint := range node.Spec.Taints {
			if keepsOff(taint, agent.daemonSet.Spec.Template.Spec.Tolerations) {
				return fmt.Errorf("only the taint %s keeps kubeip off node %s", taint.Key, node.Name)
			}
		}
	}
	return nil
}

func keepsOff(taint corev1.Taint, tolerations []corev1.Toleration) bool {
	// Kubernetes' own taints come and go with a node's state.
	temporary := strings.HasPrefix(taint.Key, "node.kubernetes.io/") ||
		strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/")
	if temporary || taint.Effect == corev1.TaintEffectPreferNoSchedule {
		return false
	}
	return !slices.ContainsFunc(tolerations, func(toleration corev1.Toleration) bool {
		return toleration.ToleratesTaint(logr.Discard(), &taint, false)
	})
}
