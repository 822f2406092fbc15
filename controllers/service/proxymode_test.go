package service

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"externalip.dev/operator/internal/memorycluster"
)

func TestProxyModeOf(t *testing.T) {
	type words = []string
	config := func(mode string) words {
		return words{"apiVersion: v1\nkind: Config\n", "{ no YAML", "kind: KubeProxyConfiguration\nmode: " + mode}
	}
	withFile := words{"/usr/local/bin/kube-proxy", "--config=/var/lib/kube-proxy/config.conf"}
	for name, test := range map[string]struct {
		command, files words
		want           ProxyMode
	}{
		"no DaemonSet":               {nil, nil, ProxyModeUnknown},
		"the default":                {words{"kube-proxy", "--v=2"}, nil, ProxyModeIPTables},
		"a flag":                     {words{"kube-proxy", "--proxy-mode=ipvs"}, nil, ProxyModeIPVS},
		"a flag in two words":        {words{"--proxy-mode", "nftables"}, nil, ProxyModeNFTables},
		"a flag for a shell":         {words{"sh", "-c", `kube-proxy --proxy-mode="ipvs" --v=2`}, nil, ProxyModeIPVS},
		"a flag from a variable":     {words{"kube-proxy", "--proxy-mode=$(MODE)"}, nil, ProxyModeUnknown},
		"flags from a variable":      {words{"sh", "-c", "kube-proxy $FLAGS"}, nil, ProxyModeUnknown},
		"a variable for the name":    {words{"kube-proxy", "--hostname-override=$(NODE)"}, nil, ProxyModeIPTables},
		"a script":                   {words{"/start.sh"}, nil, ProxyModeUnknown},
		"a file":                     {withFile, config(`"ipvs"`), ProxyModeIPVS},
		"a file with the default":    {withFile, config(`""`), ProxyModeIPTables},
		"a file that cannot be read": {withFile, nil, ProxyModeUnknown},
		"a file that is not used":    {words{"kube-proxy"}, config("ipvs"), ProxyModeIPTables},
		"a file against a safe flag": {append(withFile, "--proxy-mode=iptables"), config("ipvs"), ProxyModeIPVS},
		"a flag against a safe file": {append(withFile, "--proxy-mode=ipvs"), config("iptables"), ProxyModeIPVS},
	} {
		t.Run(name, func(t *testing.T) {
			mode := proxyModeOf([]corev1.Container{{Command: test.command}}, test.files)
			NewWithT(t).Expect(mode).To(Equal(test.want))
		})
	}
}

func TestADaemonSetWithNoPodsSaysNothing(t *testing.T) {
	for pods, want := range map[int32]ProxyMode{0: ProxyModeUnknown, 3: ProxyModeIPTables} {
		daemons := &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{ObservedGeneration: 1,
			DesiredNumberScheduled: pods}}
		daemons.Namespace, daemons.Name = "kube-system", kubeProxy
		daemons.Spec.Template.Spec.Containers = []corev1.Container{{Command: []string{kubeProxy}}}
		cluster, err := memorycluster.New(clock.RealClock{}, nil, daemons)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(readProxyMode(t.Context(), cluster)).To(Equal(want))
	}
}
