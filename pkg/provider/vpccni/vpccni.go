// Package vpccni is the provider.PodNetwork of clusters that run the Amazon VPC CNI.
package vpccni

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/internal/kube"
)

// name is that of the DaemonSet, and of its container.
const name = "aws-node"

// Plugin is the VPC CNI.
type Plugin struct{}

// DaemonSet names the one that has the plugin's settings.
func (Plugin) DaemonSet() types.NamespacedName {
	return types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: name}
}

// KeepsSource believes only what is written in the DaemonSet itself.
func (Plugin) KeepsSource(plugin []corev1.Container, pod *corev1.Pod) bool {
	at := slices.IndexFunc(plugin, func(c corev1.Container) bool { return c.Name == name })
	if at < 0 {
		return false
	}
	env := map[string]string{}
	for _, variable := range plugin[at].Env {
		env[variable.Name] = variable.Value
	}
	isTrue := func(name string) bool {
		value, _ := strconv.ParseBool(env[name]) // The CNI takes anything else for false.
		return value
	}
	mode, modeIsSet := env["POD_SECURITY_GROUP_ENFORCING_MODE"]
	strict := mode == "strict" || !modeIsSet && len(plugin[at].EnvFrom) == 0
	hasOwnGroup := isTrue("ENABLE_POD_ENI") && metav1.HasAnnotation(pod.ObjectMeta, kube.AnnotationPodInterface)
	return isTrue("AWS_VPC_K8S_CNI_EXTERNALSNAT") || hasOwnGroup && strict
}

// HowToKeepSource words the settings that KeepsSource looks for.
func (Plugin) HowToKeepSource() string {
	return "set AWS_VPC_K8S_CNI_EXTERNALSNAT=true in the DaemonSet kube-system/aws-node, " +
		"or give the pod a security group of its own in strict mode"
}
