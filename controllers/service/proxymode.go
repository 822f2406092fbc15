package service

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"
)

// ProxyMode is how kube-proxy implements Services.
type ProxyMode string

// The modes.
const (
	ProxyModeUnknown  ProxyMode = ""
	ProxyModeIPTables ProxyMode = "iptables"
	ProxyModeNFTables ProxyMode = "nftables"
	// ProxyModeIPVS gives every node each Service's IP. They would all take the holder's private IP for their own.
	ProxyModeIPVS ProxyMode = "ipvs"
)

// Known reports whether m is a mode of kube-proxy on Linux.
func (m ProxyMode) Known() bool {
	return m == ProxyModeIPTables || m == ProxyModeNFTables || m == ProxyModeIPVS
}

const kubeProxy = "kube-proxy"

// lastProxyMode lets all Services share one look at kube-proxy in each resync period.
type lastProxyMode struct {
	mu     sync.Mutex
	mode   ProxyMode
	readAt time.Time
}

func (r *Reconciler) proxyMode(ctx context.Context) ProxyMode {
	last := &r.lastProxyMode
	last.mu.Lock()
	defer last.mu.Unlock()
	if r.Timing.Since(last.readAt) >= r.Timing.Resync {
		if mode, err := readProxyMode(ctx, r.Live); err != nil {
			log.FromContext(ctx).Error(err, "Cannot read the mode of kube-proxy")
		} else {
			last.mode, last.readAt = mode, r.Timing.Now()
		}
	}
	return safestMode(last.mode, r.ProxyMode)
}

// safestMode believes any source that says IPVS, and else the first that knows.
func safestMode(modes ...ProxyMode) ProxyMode {
	if slices.Contains(modes, ProxyModeIPVS) {
		return ProxyModeIPVS
	}
	if at := slices.IndexFunc(modes, ProxyMode.Known); at >= 0 {
		return modes[at]
	}
	return ProxyModeUnknown
}

func readProxyMode(ctx context.Context, live client.Reader) (ProxyMode, error) {
	get := func(name string, into client.Object) error {
		err := live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, into)
		// The chart allows only the usual names.
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return nil
		}
		return err
	}
	var daemons appsv1.DaemonSet
	if err := get(kubeProxy, &daemons); err != nil {
		return ProxyModeUnknown, err
	}
	// GKE has this DaemonSet with no pods, also where Dataplane V2 does kube-proxy's work.
	if daemons.Status.ObservedGeneration > 0 && daemons.Status.DesiredNumberScheduled == 0 {
		return ProxyModeUnknown, nil
	}
	var files []string
	for _, volume := range daemons.Spec.Template.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		var config corev1.ConfigMap
		if err := get(volume.ConfigMap.Name, &config); err != nil {
			return ProxyModeUnknown, err
		}
		for _, file := range config.Data {
			files = append(files, file)
		}
	}
	return proxyModeOf(daemons.Spec.Template.Spec.Containers, files), nil
}

// proxyModeOf finds the mode in kube-proxy's command line, or in the files that its pods mount.
func proxyModeOf(containers []corev1.Container, files []string) ProxyMode {
	var words []string
	for _, container := range containers {
		// The command may be a line for a shell.
		line := strings.Join(slices.Concat(container.Command, container.Args), " ")
		words = append(words, strings.Fields(strings.NewReplacer("=", " ", `"`, " ", "'", " ").Replace(line))...)
	}
	flagged, at := ProxyModeUnknown, slices.Index(words, "--proxy-mode")
	if at >= 0 && at+1 < len(words) {
		flagged = ProxyMode(words[at+1])
	}
	switch {
	case slices.Contains(words, "--config"):
		// kube-proxy goes by the file then, so the flag is no proof that the mode is safe.
		if flagged == ProxyModeIPVS {
			return flagged
		}
		return configuredMode(files)
	case at >= 0:
		return safestMode(flagged)
	case hasVariableFlags(words):
		return ProxyModeUnknown
	case slices.ContainsFunc(words, func(word string) bool { return path.Base(word) == kubeProxy }):
		return ProxyModeIPTables
	}
	return ProxyModeUnknown
}

// hasVariableFlags reports whether a variable stands anywhere but right after a flag's name, so that it may hold flags.
func hasVariableFlags(words []string) bool {
	for i, word := range words {
		if strings.HasPrefix(word, "$") && (i == 0 || !strings.HasPrefix(words[i-1], "--")) {
			return true
		}
	}
	return false
}

func configuredMode(files []string) ProxyMode {
	var modes []ProxyMode
	for _, file := range files {
		var config struct {
			Kind string    `json:"kind"`
			Mode ProxyMode `json:"mode"`
		}
		if yaml.Unmarshal([]byte(file), &config) != nil || config.Kind != "KubeProxyConfiguration" {
			continue
		}
		if config.Mode == "" {
			config.Mode = ProxyModeIPTables
		}
		modes = append(modes, config.Mode)
	}
	return safestMode(modes...)
}
