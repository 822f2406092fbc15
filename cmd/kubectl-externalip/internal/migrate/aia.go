package migrate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

const (
	aiaTaint     = "tke.cloud.tencent.com/no-aia-ip"
	aiaAddressID = "tke.cloud.tencent.com/anycast-ip-id"
	aiaUUID      = "aia-official-cluster-uuid"
	tkeInstance  = "cloud.tencent.com/node-instance-id"
)

func fromAIA(ctx context.Context, reader client.Reader) (*Plan, error) {
	var (
		nodes corev1.NodeList
		uuid  corev1.ConfigMap
	)
	running, err := deployments(ctx, reader, "aia-ip-controller")
	uuidKey := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: aiaUUID}
	uuidErr := client.IgnoreNotFound(reader.Get(ctx, uuidKey, &uuid))
	if err := errors.Join(err, uuidErr, reader.List(ctx, &nodes)); err != nil {
		return nil, err
	}
	config, err := readAIAConfig(ctx, reader, running)
	if err != nil {
		return nil, err
	}

	// aia's key stays first, since TKE's autoscaler knows that it is temporary.
	taintKeys := []string{aiaTaint, v1alpha1.TaintNotReady, v1alpha1.TaintAutoscalerStartup}
	plan := &Plan{Values: Values{Provider: "tencent", Region: config.Region.LongName, TaintKeys: taintKeys}}
	plan.setDefaultTags(config.AIA.Tags)
	plan.adoptAIA(config, nodes.Items, strings.TrimSpace(uuid.Data[aiaUUID]))
	plan.caveat("The annotations %s and -address stay on today's nodes, but are not kept current. "+
		"Read the label %s instead.", aiaAddressID, v1alpha1.LabelAddress)
	plan.caveat("aia released an address with its node. Adopted ones are now kept for the next node; " +
		"set the template's reclaimPolicy to Delete to release idle ones.")
	plan.caveat("aia's credentials are not copied.")
	plan.Steps = []Step{
		stop("aia-ip-controller", "While it runs, it releases the address of any node that is deleted.", running),
		saveStep("aia"),
		installStep(),
		plan.adoptStep(),
		{Text: "Uninstall aia. Before ever starting it again, remove the tag " + aiaUUID +
			" from the addresses: it releases by that tag."},
	}
	return plan, nil
}

func (p *Plan) adoptAIA(config aiaConfig, nodes []corev1.Node, uuid string) {
	spec := v1alpha1.ExternalIPPoolSpec{
		NodeSelector: &metav1.LabelSelector{MatchLabels: config.Node.Labels},
		Existing:     &v1alpha1.ExistingAddresses{AllowAllocation: true},
		Template:     v1alpha1.MemberTemplate{Spec: p.aiaTemplate(config)},
	}
	if len(config.Node.Labels) == 0 {
		// To aia an empty selector means every node, and it serves only those with this label.
		spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: tkeInstance, Operator: metav1.LabelSelectorOpExists},
		}
	}
	for _, node := range nodes {
		address := v1alpha1.AddressRef(strings.ToLower(strings.TrimSpace(node.Annotations[aiaAddressID])))
		if address == "" || slices.Contains(spec.Existing.Addresses, address) {
			continue
		}
		if labels.SelectorFromValidatedSet(config.Node.Labels).Matches(labels.Set(node.Labels)) {
			spec.Existing.Addresses = append(spec.Existing.Addresses, address)
		} else {
			p.adopt("aia-"+node.Name, node.Name, v1alpha1.ExistingAddress{Address: address})
		}
	}
	if uuid != "" {
		spec.Existing.Tags = map[string]string{aiaUUID: uuid}
	} else if len(spec.Existing.Addresses) == 0 {
		spec.Existing = nil
	}
	p.addPool("aia", spec)
}

// aiaTemplate has only options that apply when an address is allocated, so that no adopted one is changed.
func (p *Plan) aiaTemplate(config aiaConfig) v1alpha1.AddressSpec {
	const maxWithoutPackage = 100
	options := v1alpha1.TencentOptions{AddressType: config.AIA.AddressType, InitialBandwidthMbps: config.AIA.Bandwidth}
	if options.AddressType == "" || options.AddressType == v1alpha1.TencentAnycastEIP {
		options.AnycastZone = config.AIA.AnycastZone
	} else if options.InitialBandwidthMbps > maxWithoutPackage {
		p.caveat("A bandwidth of %d Mbps needs a bandwidth package for the type %s. Set chargeType and "+
			"initialBandwidthMbps in the pool's template.", options.InitialBandwidthMbps, options.AddressType)
		options.InitialBandwidthMbps = 0
	}
	return v1alpha1.AddressSpec{CloudOptions: v1alpha1.CloudOptions{Tencent: &options}}
}

func (p *Plan) setDefaultTags(tags map[string]string) {
	p.Values.DefaultTags = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		reserved := strings.HasPrefix(key, "qcs:") || strings.HasPrefix(key, v1alpha1.KeyPrefix)
		malformed := key == "" || key != strings.TrimSpace(key) || strings.Contains(key, "=")
		if reserved || malformed || tags[key] == "" {
			p.caveat("The tag %q has no value, or a key that defaultTags cannot take.", key)
			continue
		}
		p.Values.DefaultTags[key] = tags[key]
	}
}
