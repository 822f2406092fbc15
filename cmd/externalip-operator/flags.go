package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/controllers/service"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

const (
	maxDefaultTags = 40
	maxTagKey      = 127
	maxTagValue    = 255
	// minRate and maxRate bound --rate-limits, in calls a second.
	minRate = 0.1
	maxRate = 1e6

	defaultOrphanGrace = 10 * time.Minute
)

type runFlags struct {
	cloudFlags
	defaultTags, rateLimits                    pairs
	taintKeys                                  []string
	resyncPeriod, orphanGrace, releaseAfter    time.Duration
	orphanPolicy, watchFilter                  string
	namespace, dnsResolver, proxyMode          string
	metricsAddress, metricsCerts, probeAddress string
	leaderElect, metricsSecure                 bool
	allowClusterIDChange, manageCRDs           bool
	nodeName                                   string
	cloudAPIPrivate                            bool
	logging                                    zap.Options
}

func (f *runFlags) bind(flags *pflag.FlagSet) {
	f.cloudFlags.bind(flags)
	flags.BoolVar(&f.allowClusterIDChange, "allow-cluster-id-change", false,
		"Allocate addresses even though existing ones are tagged with the cluster id that the operator had before.")
	flags.BoolVar(&f.manageCRDs, "manage-crds", true,
		"Apply the operator's own CRDs over older ones at the start. With false, it does not start on older ones.")
	flags.Var(&f.defaultTags, "default-tags",
		"Tags for every address that the operator allocates. Put a pair that holds a comma in double quotes.")
	flags.DurationVar(&f.resyncPeriod, "resync-period", timing.Default().Resync,
		"How often the cloud is listed, which finds drift.")
	flags.DurationVar(&f.releaseAfter, "release-after", v1alpha1.DefaultReleaseAfter,
		"How long an address waits for its release where spec.releaseAfter is unset, so that a deletion can be undone.")
	flags.StringVar(&f.orphanPolicy, "orphan-policy", string(orphan.Report),
		"Report, or Release to free unbound Delete addresses of ours that have no object.")
	flags.DurationVar(&f.orphanGrace, "orphan-grace", defaultOrphanGrace,
		"How long an address must be without an object to count as an orphan.")
	flags.StringSliceVar(&f.taintKeys, "taint-keys", []string{v1alpha1.TaintNotReady, v1alpha1.TaintAutoscalerStartup},
		"Taints to lift once a node has an address. The first is added where a waiting node has none.")
	flags.StringVar(&f.watchFilter, "watch-filter", "",
		"Handle only custom resources whose label "+v1alpha1.LabelWatchFilter+" has this value.")
	flags.Var(&f.rateLimits, "rate-limits",
		"Rates in place of the cloud's documented ones, as action=burst/per-second, such as allocate=100/10. "+
			"Actions: "+operationNames()+".")
	flags.StringVar(&f.namespace, "namespace", "",
		"Where the Lease, the orphan report, DNSEndpoints and companion Services go. Defaults to the pod's own.")
	flags.StringVar(&f.proxyMode, "kube-proxy-mode", "",
		"iptables, nftables or ipvs. Services need it where the DaemonSet kube-proxy does not show the mode.")
	flags.StringVar(&f.dnsResolver, "dns-resolver", "",
		"The host:port of a DNS server to check dnsName with. Defaults to the system's.")
	flags.BoolVar(&f.leaderElect, "leader-elect", false,
		"Act only while elected leader through a Lease. Required for more than one replica.")
	flags.StringVar(&f.nodeName, "node-name", "",
		"The node that this replica runs on, whose external IP it leaves to another replica on Google Cloud. "+
			"Defaults to $NODE_NAME.")
	flags.BoolVar(&f.cloudAPIPrivate, "cloud-api-private", false,
		"The cloud's API and the API server stay reachable from a node with no external IP, "+
			"so a replica may change that of its own node.")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", "0",
		"Where to serve metrics, such as :8443. 0 turns that off.")
	flags.BoolVar(&f.metricsSecure, "metrics-secure", true,
		"Serve metrics over HTTPS, to clients that the API server authorises.")
	flags.StringVar(&f.metricsCerts, "metrics-cert-path", "",
		"A directory with tls.crt and tls.key for metrics. Defaults to a self-signed certificate.")
	flags.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081", "Where to serve /healthz and /readyz.")

	var logging flag.FlagSet
	f.logging.BindFlags(&logging)
	flags.AddGoFlagSet(&logging)
}

func (f *runFlags) validate() error {
	if err := f.cloudFlags.validate(); err != nil {
		return err
	}
	_, _, resolverErr := net.SplitHostPort(f.dnsResolver)
	switch policy := orphan.Policy(f.orphanPolicy); {
	case policy != orphan.Report && policy != orphan.Release:
		return fmt.Errorf("--orphan-policy must be %s or %s, not %q", orphan.Report, orphan.Release, policy)
	case f.resyncPeriod < time.Second:
		return errors.New("--resync-period must be at least 1s")
	case f.releaseAfter < 0:
		return errors.New("--release-after must not be negative")
	case f.orphanGrace < 0:
		return errors.New("--orphan-grace must not be negative")
	case len(f.taintKeys) == 0:
		return errors.New("--taint-keys must name at least one key")
	case len(validation.IsValidLabelValue(f.watchFilter)) > 0:
		return fmt.Errorf("--watch-filter must be a label value, not %q", f.watchFilter)
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("--namespace must be a namespace's name, not %q", f.namespace)
	case f.dnsResolver != "" && resolverErr != nil:
		return fmt.Errorf("--dns-resolver must be host:port, not %q", f.dnsResolver)
	case f.proxyMode != "" && !service.ProxyMode(f.proxyMode).Known():
		return fmt.Errorf("--kube-proxy-mode must be iptables, nftables or ipvs, not %q", f.proxyMode)
	case len(f.defaultTags) > maxDefaultTags:
		return fmt.Errorf("--default-tags takes at most %d tags", maxDefaultTags)
	}
	for _, key := range f.taintKeys {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("--taint-keys: %q is not a taint's key", key)
		}
	}
	for key, value := range f.defaultTags {
		if !isValidTag(key, value) {
			return fmt.Errorf("--default-tags: %q: a key takes 1 to %d characters, no space around it and no "+
				"prefix %s, and a value at most %d", key, maxTagKey, v1alpha1.KeyPrefix, maxTagValue)
		}
	}
	_, err := f.limits()
	return err
}

func isValidTag(key, value string) bool {
	if key == "" || key != strings.TrimSpace(key) || strings.HasPrefix(key, v1alpha1.KeyPrefix) {
		return false
	}
	return utf8.RuneCountInString(key) <= maxTagKey && utf8.RuneCountInString(value) <= maxTagValue
}

func operationNames() string {
	var names []string
	for _, operation := range provider.Operations() {
		names = append(names, string(operation))
	}
	return strings.Join(names, ", ")
}

func (f *runFlags) limits() (map[provider.Operation]provider.Limit, error) {
	limits := map[provider.Operation]provider.Limit{}
	for name, text := range f.rateLimits {
		if !slices.Contains(provider.Operations(), provider.Operation(name)) {
			return nil, fmt.Errorf("--rate-limits: %q is not one of %s", name, operationNames())
		}
		burstText, rateText, _ := strings.Cut(text, "/")
		burst, burstErr := strconv.Atoi(burstText)
		rate, rateErr := strconv.ParseFloat(rateText, 64)
		inRange := burst >= 1 && rate >= minRate && rate <= maxRate
		if burstErr != nil || rateErr != nil || !inRange {
			return nil, fmt.Errorf("--rate-limits: %s must be burst/per-second, at least 1/0.1, not %q", name, text)
		}
		limits[provider.Operation(name)] = provider.Limit{Burst: burst, PerSecond: rate}
	}
	return limits, nil
}

func (f *runFlags) ownNamespace() string {
	if f.namespace != "" {
		return f.namespace
	}
	if mounted, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil {
		return strings.TrimSpace(string(mounted))
	}
	return metav1.NamespaceDefault
}
