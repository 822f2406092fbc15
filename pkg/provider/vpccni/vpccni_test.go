package vpccni

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/internal/kube"
)

func TestWhoseConnectionsKeepThePodsIP(t *testing.T) {
	const groups, mode = "ENABLE_POD_ENI=true ", "POD_SECURITY_GROUP_ENFORCING_MODE="
	plain, withGroup := &corev1.Pod{}, &corev1.Pod{}
	withGroup.Annotations = map[string]string{kube.AnnotationPodInterface: `[{"eniId":"eni-1"}]`}
	kube.Trim(withGroup)
	for title, c := range map[string]struct {
		env              string
		fromConfigMap    bool
		plain, withGroup bool
	}{
		"the defaults":                     {},
		"external SNAT":                    {env: "AWS_VPC_K8S_CNI_EXTERNALSNAT=true", plain: true, withGroup: true},
		"a typo":                           {env: "AWS_VPC_K8S_CNI_EXTERNALSNAT=yes"},
		"groups for pods":                  {env: groups, withGroup: true},
		"in strict mode":                   {env: groups + mode + "strict", fromConfigMap: true, withGroup: true},
		"in standard mode":                 {env: groups + mode + "standard"},
		"in a mode that is set elsewhere":  {env: groups + mode},
		"in a mode that may be set there":  {env: groups, fromConfigMap: true},
		"strict mode, with no such groups": {env: mode + "strict"},
	} {
		container := corev1.Container{Name: name}
		for setting := range strings.FieldsSeq(c.env) {
			key, value, _ := strings.Cut(setting, "=")
			container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: value})
		}
		if c.fromConfigMap {
			container.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{}}}
		}
		g, containers := NewWithT(t), []corev1.Container{{Name: "agent"}, container}
		g.Expect(Plugin{}.KeepsSource(containers, plain)).To(Equal(c.plain), title)
		g.Expect(Plugin{}.KeepsSource(containers, withGroup)).To(Equal(c.withGroup), title)
	}
}
