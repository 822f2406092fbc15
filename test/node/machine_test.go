//go:build node && linux

package node

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
)

// machine is an instance of the simulator that runs containerd, a kubelet and kube-proxy.
type machine struct {
	host
	name, instance, privateIP, podRange string
}

// installWrappers puts programs on the PATH under the names by which Kubernetes and containerd call them.
func installWrappers() {
	// The machine's cgroups are read-only here, and only a rootless runc does without them.
	script(`
		mkdir %[1]s/bin
		cd %[1]s/bin
		for name in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
			ln -s '%[2]s' $name
		done
		printf '#!/bin/sh\nexec "%[3]s" --rootless=true "$@"\n' >runc
		chmod +x runc`, scratch, unpacked("usr/sbin/xtables-nft-multi"), unpacked("usr/sbin/runc"))
}

// startMachine launches the nth instance. Its kubelet registers it as a node with the label role=edge.
func startMachine(n int, name, proxyMode string, images []string) *machine {
	m := &machine{host: newHost(), name: name, podRange: fmt.Sprintf("10.244.%d.0/24", n)}
	m.instance = w.Cloud.Launch(func(i *cloudmodel.Instance) {
		m.privateIP = i.Interfaces[0].PrivateIP
		i.Interfaces[0].Secondary = []netip.Prefix{netip.MustParsePrefix(m.podRange)} // As the VPC CNI's prefixes are.
	})
	m.connect(name, m.privateIP+"/16", vpcGateway)
	script(`
		ip link set %s master vpc
		ip route add %s via %s`, name, m.podRange, m.privateIP)
	m.script(`
		hostname %s
		echo 1 >/proc/sys/net/ipv4/ip_forward
		mkdir -p /run/containerd /run/netns
		for dir in /var/lib /var/log /run/containerd /run/netns; do mount -t tmpfs tmpfs $dir; done`, name)

	m.spawn("containerd", "--config", m.write("containerd.toml", containerdConfig))
	m.write("cni/10-pods.conflist", networkConfig)
	for _, archive := range images {
		load := m.enter("ctr", "-n", "k8s.io", "images", "import", archive)
		w.Await(func(g Gomega) { g.Expect(execute("", "nsenter", load...)).To(Succeed()) })
	}
	m.spawn(cluster.Tool("kubelet"), "--config", m.write("kubelet.yaml", kubeletConfig), "--kubeconfig", w.Kubeconfig,
		"--node-ip", m.privateIP, "--node-labels", "role=edge")
	m.spawn(cluster.Tool("kube-proxy"), "--kubeconfig", w.Kubeconfig, "--proxy-mode", proxyMode,
		"--cluster-cidr", podRange, "--conntrack-max-per-core=0", "--oom-score-adj=0")
	return m
}

func (m *machine) spawn(program string, args ...string) {
	process, err := w.Spawn("nsenter", m.enter(append([]string{program}, args...)...))
	w.Must(err)
	processes[filepath.Base(program)+" on "+m.name] = process
}

// write fills in a configuration file, and returns its path.
func (m *machine) write(name, template string) string {
	dir := filepath.Join(scratch, m.name)
	text := strings.NewReplacer(
		"$DIR", dir, "$PLUGINS", unpacked("usr/lib/cni"), "$SANDBOX", sandboxImage, "$PODS", m.podRange,
		"$PROVIDER_ID", w.Cloud.ProviderID(m.instance),
	).Replace(template)
	path := filepath.Join(dir, name)
	w.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

const containerdConfig = `
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$SANDBOX"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$PLUGINS"
conf_dir = "$DIR/cni"
`

const networkConfig = `{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "$PODS"}
  }, {
    "type": "portmap", "capabilities": {"portMappings": true}
  }]
}`

// The kubelet manages no cgroups and evicts nothing, since the resources that it sees are the whole machine's.
const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: $PROVIDER_ID
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
clusterDNS: [127.0.0.1]
enforceNodeAllocatable: []
evictionHard: {}
failCgroupV1: false
failSwapOn: false
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: $DIR/volume-plugins
# This is how soon a container sees a new annotation through the downward API.
syncFrequency: 3s
`
