package externalip

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/internal/kube"
)

// cniName is that of the VPC CNI's DaemonSet, and of its container.
const cniName = "aws-node"

// cniSettings say whose connections to the Internet the VPC CNI lets out with the pod's IP as their source.
type cniSettings struct {
	// externalSNAT is for all pods, and strictGroups for those with a security group of their own.
	externalSNAT, strictGroups bool
}

func (s cniSettings) keepsSourceOf(pod *corev1.Pod) bool {
	return s.externalSNAT || s.strictGroups && metav1.HasAnnotation(pod.ObjectMeta, kube.AnnotationPodInterface)
}

// cniSettingsOf believes only what is written in the DaemonSet itself.
func cniSettingsOf(containers []corev1.Container) cniSettings {
	at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == cniName })
	if at < 0 {
		return cniSettings{}
	}
	env := map[string]corev1.EnvVar{}
	for _, variable := range containers[at].Env {
		env[variable.Name] = variable
	}
	isTrue := func(name string) bool {
		value, _ := strconv.ParseBool(env[name].Value) // The CNI takes anything else for false.
		return value
	}
	mode, modeIsSet := env["POD_SECURITY_GROUP_ENFORCING_MODE"]
	strict := mode.Value == "strict" || !modeIsSet && len(containers[at].EnvFrom) == 0
	return cniSettings{
		externalSNAT: isTrue("AWS_VPC_K8S_CNI_EXTERNALSNAT"), strictGroups: isTrue("ENABLE_POD_ENI") && strict,
	}
}

// lastCNISettings lets all objects share one look at the VPC CNI in each resync period.
type lastCNISettings struct {
	mu       sync.Mutex
	readAt   time.Time
	settings cniSettings
}

// cniSettings returns the last answer while the DaemonSet cannot be read, so that no unbinding waits for it.
func (r *Reconciler) cniSettings(ctx context.Context) cniSettings {
	r.cni.mu.Lock()
	defer r.cni.mu.Unlock()
	if r.Timing.Since(r.cni.readAt) < r.Timing.Resync {
		return r.cni.settings
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timing.Fresh)
	defer cancel()
	var daemons appsv1.DaemonSet
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: cniName}, &daemons)
	if r.cni.readAt = r.Timing.Now(); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Cannot read the settings of the VPC CNI")
	} else {
		r.cni.settings = cniSettingsOf(daemons.Spec.Template.Spec.Containers)
	}
	return r.cni.settings
}
