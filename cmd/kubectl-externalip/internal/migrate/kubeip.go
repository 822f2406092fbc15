package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// kubeipAgent is one DaemonSet of kubeip. Each becomes a pool.
type kubeipAgent struct {
	daemonSet *appsv1.DaemonSet
	settings  kubeipSettings
	pool      string
	// nodes are those that have one of its pods.
	nodes []corev1.Node
}

func fromKubeIP(ctx context.Context, reader client.Reader) (*Plan, error) {
	var nodes corev1.NodeList
	if err := reader.List(ctx, &nodes); err != nil {
		return nil, err
	}
	agents, err := readKubeIPAgents(ctx, reader, nodes.Items)
	if err != nil {
		return nil, err
	}
	if len(agents) == 0 {
		return fromKubeIPV1(ctx, reader, nodes.Items)
	}
	cloud, err := kubeipCloudOf(nodes.Items, agents)
	if err != nil {
		return nil, err
	}
	plan := newKubeIPPlan(cloud)
	var preparations []Step
	for _, agent := range agents {
		steps, err := plan.adoptKubeIP(cloud, agent, nodes.Items)
		if err != nil {
			return nil, fmt.Errorf("DaemonSet %s: %w", client.ObjectKeyFromObject(agent.daemonSet), err)
		}
		preparations = append(preparations, steps...)
	}
	plan.kubeipCaveats(cloud)

	// The plan is read from the DaemonSet, so it is saved before that goes.
	plan.Steps = slices.Concat([]Step{saveStep("kubeip")}, stopKubeIP(cloud, agents), preparations, []Step{
		installStep(),
		plan.adoptStep(),
	})
	return plan, nil
}

func newKubeIPPlan(cloud kubeipCloud) *Plan {
	return &Plan{Values: Values{
		Provider: cloud.provider, TaintKeys: []string{v1alpha1.TaintNotReady, v1alpha1.TaintAutoscalerStartup},
	}}
}

func (p *Plan) kubeipCaveats(cloud kubeipCloud) {
	p.caveat("A node that waits for an address is now tainted, also if the pool has none left. To let it run " +
		"pods without one, set taint.timeout on the pool.")
	p.caveat("kubeip left a node alone if it had any %s. If the pool does not select that IP, the node "+
		"shows as NodeOccupied; add the IP to existing.addresses.", cloud.address)
	p.caveat("kubeip's credentials are not copied.")
}

func runsKubeIP(container corev1.Container) bool { return strings.Contains(container.Image, "kubeip") }

// kubeipPoolName has no hyphen, with which it would be the name of a member.
func kubeipPoolName(earlier int) string {
	if earlier == 0 {
		return "kubeip"
	}
	return fmt.Sprint("kubeip", earlier+1)
}

func (p *Plan) addKubeIPPool(name string, selector *metav1.LabelSelector, existing *v1alpha1.ExistingAddresses) {
	p.addPool(name, v1alpha1.ExternalIPPoolSpec{
		NodeSelector: selector,
		Existing:     existing,
		Template:     v1alpha1.MemberTemplate{Spec: v1alpha1.AddressSpec{ReclaimPolicy: v1alpha1.ReclaimRetain}},
	})
}

func readKubeIPAgents(ctx context.Context, reader client.Reader, nodes []corev1.Node) ([]kubeipAgent, error) {
	var daemonSets appsv1.DaemonSetList
	if err := reader.List(ctx, &daemonSets); err != nil {
		return nil, err
	}
	var agents []kubeipAgent
	for i := range daemonSets.Items {
		daemonSet := &daemonSets.Items[i]
		containers := daemonSet.Spec.Template.Spec.Containers
		at := slices.IndexFunc(containers, runsKubeIP)
		if at < 0 {
			continue
		}
		settings, settingsErr := readKubeIPSettings(ctx, reader, daemonSet.Namespace, containers[at])
		served, nodesErr := nodesWithPodsOf(ctx, reader, daemonSet, nodes)
		if err := errors.Join(settingsErr, nodesErr); err != nil {
			return nil, fmt.Errorf("DaemonSet %s: %w", client.ObjectKeyFromObject(daemonSet), err)
		}
		pool := kubeipPoolName(len(agents))
		agents = append(agents, kubeipAgent{daemonSet: daemonSet, settings: settings, pool: pool, nodes: served})
	}
	return agents, nil
}

func nodesWithPodsOf(
	ctx context.Context, reader client.Reader, daemonSet *appsv1.DaemonSet, nodes []corev1.Node,
) ([]corev1.Node, error) {
	selector, err := metav1.LabelSelectorAsSelector(daemonSet.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = reader.List(ctx, &pods, client.InNamespace(daemonSet.Namespace),
		client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, err
	}
	hasPod := map[string]bool{}
	for _, pod := range pods.Items {
		hasPod[pod.Spec.NodeName] = true
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return !hasPod[node.Name] }), nil
}

// adoptKubeIP adds an agent's pool, and returns the steps that must come before the operator starts.
func (p *Plan) adoptKubeIP(cloud kubeipCloud, agent kubeipAgent, nodes []corev1.Node) ([]Step, error) {
	settings := agent.settings
	p.Values.Region = cmp.Or(p.Values.Region, settings.region)
	if settings.taintKey != "" && !slices.Contains(p.Values.TaintKeys, settings.taintKey) {
		p.Values.TaintKeys = append(p.Values.TaintKeys, settings.taintKey)
	}
	if settings.orderBy != "" {
		p.caveat("Pool %s does not hand free addresses out in the order of %s.", agent.pool, settings.orderBy)
	}

	existing, tagSteps, err := cloud.addresses(p, agent)
	if err != nil {
		return nil, err
	}
	selector, labelSteps := p.kubeipNodes(agent, nodes)
	p.addKubeIPPool(agent.pool, selector, existing)
	return slices.Concat(tagSteps, labelSteps), nil
}

func stopKubeIP(cloud kubeipCloud, agents []kubeipAgent) []Step {
	deny := Step{Text: cloud.deny + ", and wait until that has taken " +
		"effect. kubeip detaches a node's address when its pod stops, even in a rollout that turns that off."}
	remove := Step{Text: "Keep a copy of kubeip's DaemonSet, delete it, and keep GitOps from creating it again."}
	for _, agent := range agents {
		namespace, name := agent.daemonSet.Namespace, agent.daemonSet.Name
		remove.Commands = append(remove.Commands,
			fmt.Sprintf("kubectl -n %s get daemonsets.apps/%s -o yaml > %s-backup.yaml", namespace, name, agent.pool),
			fmt.Sprintf("kubectl -n %s delete daemonsets.apps/%s", namespace, name),
			awaitPodsGone(namespace, agent.daemonSet.Spec.Selector))
	}
	return []Step{deny, remove, {Text: cloud.allow}}
}
