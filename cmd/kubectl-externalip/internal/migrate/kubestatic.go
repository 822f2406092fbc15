package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

const (
	kubestaticGroup = "kubestatic.quortex.io"
	kubestaticOptIn = kubestaticGroup + "/externalip-auto-assign"
	kubestaticTaint = "node." + kubestaticGroup + "/externalip-not-attached"
	// kubestaticIPs always has its group: a bare "externalips" would mean ours.
	kubestaticIPs = "externalips." + kubestaticGroup
)

// kubestaticObject has the fields that we read of both of its kinds.
type kubestaticObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		NodeName              string
		DisableReconciliation bool
		kubestaticRuleSpec
	}
	Status struct{ AddressID, PublicIPAddress, FirewallRuleID string }
}

func listKubestatic(ctx context.Context, reader client.Reader, kind string) (objects []kubestaticObject, err error) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion(kubestaticGroup + "/v1alpha1")
	list.SetKind(kind + "List")
	if err := reader.List(ctx, &list); err != nil {
		return nil, err
	}
	text, err := json.Marshal(list.Items)
	if err != nil {
		return nil, err
	}
	return objects, json.Unmarshal(text, &objects)
}

func fromKubestatic(ctx context.Context, reader client.Reader) (*Plan, error) {
	ips, ipsErr := listKubestatic(ctx, reader, "ExternalIP")
	if meta.IsNoMatchError(ipsErr) {
		return nil, errors.New("this cluster has no " + kubestaticIPs)
	}
	rules, rulesErr := listKubestatic(ctx, reader, "FirewallRule")
	if meta.IsNoMatchError(rulesErr) {
		rulesErr = nil
	}
	var nodes corev1.NodeList
	running, err := deployments(ctx, reader, "kubestatic")
	if err := errors.Join(err, ipsErr, rulesErr, reader.List(ctx, &nodes)); err != nil {
		return nil, err
	}

	taintKeys := []string{v1alpha1.TaintNotReady, v1alpha1.TaintAutoscalerStartup, kubestaticTaint}
	plan := &Plan{Values: Values{Provider: "aws", TaintKeys: taintKeys}}
	plan.adoptKubestatic(ips, nodes.Items)
	plan.caveat("The node label %s/externalip is no longer kept current. Select on %s instead.",
		kubestaticGroup, v1alpha1.LabelAddress)
	plan.caveat("Pods with the label %s/externalip no longer steer which free address is reused. "+
		"See followPod.", kubestaticGroup)
	plan.caveat("A cordoned node keeps its address until it is gone. " +
		"To change that, set maxAddresses and handover on the pool.")
	firewallSteps := plan.convertFirewallRules(ips, rules)

	plan.Steps = []Step{
		{
			Text:     "Keep a copy of kubestatic's objects, for a rollback.",
			Commands: []string{"kubectl get " + kubestaticIPs + " -o yaml > kubestatic-backup.yaml"},
		},
		stop("kubestatic", "Pausing its objects is not enough, and deleting one while it runs "+
			"detaches the address and may release it.", running),
		saveStep("kubestatic"),
		installStep(),
		plan.adoptStep(),
		{Text: "Remove kubestatic's objects, finalizers first. Its tags stay on the addresses.", Commands: []string{
			"kubectl get " + kubestaticIPs +
				` -o name | xargs -r kubectl patch --type=merge -p '{"metadata":{"finalizers":null}}'`,
			"kubectl delete " + kubestaticIPs + " --all",
		}},
	}
	plan.Steps = slices.Insert(plan.Steps, len(plan.Steps)-1, firewallSteps...)
	return plan, nil
}

func (p *Plan) adoptKubestatic(ips []kubestaticObject, nodes []corev1.Node) {
	optedOut := map[string]bool{}
	for _, node := range nodes {
		optedOut[node.Name] = node.Labels[kubestaticOptIn] != "true"
	}
	existing := &v1alpha1.ExistingAddresses{AllowAllocation: true}
	for _, ip := range ips {
		name, address := ip.Metadata.Name, v1alpha1.AddressRef(cmp.Or(ip.Status.AddressID, ip.Status.PublicIPAddress))
		switch {
		case address == "":
			p.caveat("ExternalIP %s has no address.", name)
		case ip.Spec.DisableReconciliation:
			p.caveat("ExternalIP %s has disableReconciliation, so it is only observed. "+
				"Remove observeOnly to manage it.", name)
			p.adopt(name, ip.Spec.NodeName, v1alpha1.ExistingAddress{Address: address, ObserveOnly: true})
		// kubestatic leaves an address on a node that has lost its label, where a pool would not.
		case ip.Metadata.Labels[kubestaticOptIn] != "true" || optedOut[ip.Spec.NodeName]:
			p.adopt(name, ip.Spec.NodeName, v1alpha1.ExistingAddress{Address: address})
		default:
			existing.Addresses = append(existing.Addresses, address)
		}
	}
	if len(existing.Addresses) == 0 {
		existing = nil
	}
	// Retain is what kubestatic does too: it never gives up an address that it assigned.
	p.addPool("kubestatic", v1alpha1.ExternalIPPoolSpec{
		NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{kubestaticOptIn: "true"}},
		Existing:     existing,
		Template:     v1alpha1.MemberTemplate{Spec: v1alpha1.AddressSpec{ReclaimPolicy: v1alpha1.ReclaimRetain}},
	})
}
