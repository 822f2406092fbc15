package facts

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
)

// Selector converts a selector of nodes. It leaves out a requirement that a node lack a holder's label: that would
// stop matching as soon as the node was served, and a node that has another address is passed over anyway.
func Selector(from *metav1.LabelSelector) (labels.Selector, error) {
	if _, err := metav1.LabelSelectorAsSelector(from); err != nil || from == nil {
		return labels.Nothing(), err
	}
	stable := from.DeepCopy()
	stable.MatchExpressions = slices.DeleteFunc(stable.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		negative := r.Operator == metav1.LabelSelectorOpDoesNotExist || r.Operator == metav1.LabelSelectorOpNotIn
		return negative && (r.Key == v1alpha1.LabelAddress || r.Key == v1alpha1.LabelName)
	})
	return metav1.LabelSelectorAsSelector(stable)
}
