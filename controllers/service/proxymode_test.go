package service

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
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
