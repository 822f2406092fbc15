package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

// Version 1 of kubeip is one Deployment, which serves whole node pools of GKE.

const labelGKENodePool = "cloud.google.com/gke-nodepool"

// kubeipV1Group is the nodes that share a set of addresses. Each becomes a pool.
type kubeipV1Group struct {
	nodes *metav1.LabelSelector
	// filters select the addresses, in the syntax of Google Cloud's API.
	filters []string
}

func fromKubeIPV1(ctx context.Context, reader client.Reader, nodes []corev1.Node) (*Plan, error) {
	found, err := deployments(ctx, reader, "kubeip")
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errors.New("no DaemonSet or Deployment has an image with kubeip in its name; " +
			"run this before you delete it")
	}
	cloud := kubeipClouds["gce"]
	plan := newKubeIPPlan(cloud)
	var preparations []Step
	for i := range found {
		groups, err := readKubeIPV1(ctx, reader, &found[i])
		if err != nil {
			return nil, fmt.Errorf("the Deployment %s: %w", client.ObjectKeyFromObject(&found[i]), err)
		}
		for _, group := range groups {
			steps, err := plan.adoptKubeIPV1(group, nodes)
			if err != nil {
				return nil, err
			}
			preparations = append(preparations, steps...)
		}
	}
	plan.kubeipCaveats(cloud)
	plan.caveat("Nodes no longer get the label kubip_assigned, or copies of their address's labels. Select them by %s.",
		v1alpha1.LabelAddress)
	plan.Steps = slices.Concat(
		[]Step{saveStep("kubeip"), stop("kubeip", "It would hand out the same addresses.", found)}, preparations,
		[]Step{{Text: cloud.allow}, installStep(), plan.adoptStep()})
	return plan, nil
}

func readKubeIPV1(ctx context.Context, reader client.Reader, deployment *appsv1.Deployment) ([]kubeipV1Group, error) {
	containers := deployment.Spec.Template.Spec.Containers
	env := environment{reader, deployment.Namespace, containers[slices.IndexFunc(containers, runsKubeIP)]}
	var failures error
	setting := func(name, fallback string) string {
		value, _, err := env.lookup(ctx, "KUBEIP_"+name)
		failures = errors.Join(failures, err)
		return cmp.Or(strings.TrimSpace(value), fallback)
	}
	key := setting("LABELKEY", "kubeip")
	labelled := "labels." + key + "=" + setting("LABELVALUE", "reserved")
	main := kubeipV1Group{nodes: inNodePool(setting("NODEPOOL", "default-pool")), filters: []string{labelled}}
	if all, _ := strconv.ParseBool(setting("ALLNODEPOOLS", "")); all {
		main.nodes = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: labelGKENodePool, Operator: metav1.LabelSelectorOpExists},
		}}
		return []kubeipV1Group{main}, failures
	}

	var others []kubeipV1Group
	for name := range strings.SplitSeq(setting("ADDITIONALNODEPOOLS", ""), ",") {
		switch name = strings.TrimSpace(name); {
		case name == "":
		case len(validation.IsDNS1123Label(name)) > 0:
			return nil, fmt.Errorf("%q in KUBEIP_ADDITIONALNODEPOOLS is not the name of one node pool, "+
				"so write the pools by hand", name)
		default:
			ofPool := "labels." + key + "-node-pool=" + name
			others = append(others, kubeipV1Group{inNodePool(name), []string{labelled, ofPool}})
		}
	}
	if len(others) > 0 { // Their addresses have the first label too, and the main pool must not take them.
		main.filters = append(main.filters, "-labels."+key+"-node-pool:*")
	}
	return append([]kubeipV1Group{main}, others...), failures
}

func inNodePool(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{labelGKENodePool: strings.ToLower(name)}}
}

func (p *Plan) adoptKubeIPV1(group kubeipV1Group, nodes []corev1.Node) ([]Step, error) {
	selector, err := facts.Selector(group.nodes)
	if err != nil {
		return nil, fmt.Errorf("KUBEIP_NODEPOOL: %w", err)
	}
	agent := kubeipAgent{
		settings: kubeipSettings{filters: group.filters}, pool: kubeipPoolName(len(p.Manifests.Pools)),
		nodes: slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
			return !selector.Matches(labels.Set(node.Labels))
		}),
	}
	existing, steps, err := p.kubeipAddressesOnGCP(agent)
	p.addKubeIPPool(agent.pool, group.nodes, existing)
	return steps, err
}
