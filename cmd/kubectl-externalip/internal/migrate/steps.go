package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// deployments finds an operator by its image, since its name and namespace are the user's choice.
func deployments(ctx context.Context, reader client.Reader, image string) ([]appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	err := reader.List(ctx, &list)
	return slices.DeleteFunc(list.Items, func(deployment appsv1.Deployment) bool {
		return !slices.ContainsFunc(deployment.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
			return strings.Contains(c.Image, image)
		})
	}), err
}

// stop is the step that everything else depends on.
func stop(name, why string, found []appsv1.Deployment) Step {
	step := Step{Text: fmt.Sprintf("Stop %s, and keep GitOps from starting it again. %s", name, why)}
	if len(found) == 0 {
		step.Text += " No Deployment has its image, so find it yourself, and make sure that its pods are gone."
	}
	for _, deployment := range found {
		step.Commands = append(step.Commands,
			fmt.Sprintf("kubectl -n %s scale deployments.apps/%s --replicas=0", deployment.Namespace, deployment.Name),
			awaitPodsGone(deployment.Namespace, deployment.Spec.Selector))
	}
	return step
}

func awaitPodsGone(namespace string, selector *metav1.LabelSelector) string {
	return fmt.Sprintf("kubectl -n %s wait pods --for=delete --selector=%s --timeout=5m",
		namespace, quoted(metav1.FormatLabelSelector(selector)))
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// takeOver are the steps from a stopped operator to adopted addresses.
func saveStep(source string) Step {
	return Step{Text: "Save the values and manifests.", Commands: []string{
		"kubectl externalip migrate --from " + source + " --only values > externalip-values.yaml",
		"kubectl externalip migrate --from " + source + " --only manifests > externalip-manifests.yaml",
	}}
}

func installStep() Step {
	return Step{
		Text: "Install externalip-operator. Set CHART to its chart, and add your values for the image and the " +
			"credentials, which must allow adoption.",
		Commands: []string{
			`helm upgrade --install externalip-operator "$CHART" -n externalip-system --create-namespace ` +
				"-f externalip-values.yaml",
		},
	}
}

func (p *Plan) adoptStep() Step {
	step := Step{
		Text:     "Adopt the addresses, and wait until that is done. This only adds tags.",
		Commands: []string{"kubectl apply -f externalip-manifests.yaml"},
	}
	if len(p.Manifests.Firewalls) > 0 {
		step.Text = "Adopt the addresses, and wait until that is done. This only adds tags and security groups."
	}
	var names []string
	for _, ip := range p.Manifests.ExternalIPs {
		names = append(names, ip.Metadata.Name)
	}
	if len(names) > 0 {
		step.Commands = append(step.Commands,
			"kubectl wait externalips.externalip.dev --for=condition=Reserved --timeout=5m "+strings.Join(names, " "))
	}
	for _, pool := range p.Manifests.Pools {
		step.Commands = append(step.Commands,
			"kubectl wait externalippools.externalip.dev --for=condition=Ready --timeout=5m "+pool.Metadata.Name)
	}
	return step
}
