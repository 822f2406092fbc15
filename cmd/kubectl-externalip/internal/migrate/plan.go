// Package migrate reads another operator's objects and plans the adoption of its addresses, in place.
package migrate

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
)

var sources = map[string]func(context.Context, client.Reader) (*Plan, error){
	"kubestatic": fromKubestatic,
	"aia":        fromAIA,
	"kubeip":     fromKubeIP,
}

// Sources names the operators that can be migrated from.
func Sources() []string { return slices.Sorted(maps.Keys(sources)) }

// From reads the cluster and changes nothing.
func From(ctx context.Context, reader client.Reader, source string) (*Plan, error) {
	if plan := sources[source]; plan != nil {
		return plan(ctx, reader)
	}
	return nil, fmt.Errorf("--from must be %s, not %q", strings.Join(Sources(), " or "), source)
}

// Plan is all that a migration needs.
type Plan struct {
	Steps []Step `json:"steps"`
	// Caveats name what is not carried over.
	Caveats   []string  `json:"caveats"`
	Values    Values    `json:"values"`
	Manifests Manifests `json:"manifests"`
}

// Step is something to do, with its shell commands if it has any.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

// Values are for the chart.
type Values struct {
	Provider  string   `json:"provider"`
	Region    string   `json:"region,omitempty"`
	TaintKeys []string `json:"taintKeys"`
	// DefaultTags reach only the addresses that the operator allocates. A template's would reach adopted ones too.
	DefaultTags map[string]string `json:"defaultTags,omitempty"`
	GCP         *GCPValues        `json:"gcp,omitempty"`
}

// GCPValues are the chart's values for Google Cloud.
type GCPValues struct {
	Project string `json:"project"`
}

// Manifests adopt the addresses. ExternalIPs come first, so that no pool serves a node that one of them names.
type Manifests struct {
	ExternalIPs []manifest[v1alpha1.ExternalIPSpec]         `json:"externalIPs"`
	Pools       []manifest[v1alpha1.ExternalIPPoolSpec]     `json:"pools"`
	Firewalls   []manifest[v1alpha1.ExternalIPFirewallSpec] `json:"firewalls,omitempty"`
}

// manifest has none of the empty fields that a whole object would print.
type manifest[Spec any] struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

func newManifest[Spec any](kind, name string, spec Spec) manifest[Spec] {
	return manifest[Spec]{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Metadata: metadata{name}, Spec: spec}
}

type metadata struct {
	Name string `json:"name"`
}

func (p *Plan) caveat(format string, args ...any) {
	p.Caveats = append(p.Caveats, fmt.Sprintf(format, args...))
}

// adopt adds an ExternalIP that keeps an address where it is, and never releases it.
func (p *Plan) adopt(name, node string, existing v1alpha1.ExistingAddress) {
	const maxName = 63
	if len(name) > maxName {
		short := strings.TrimRight(name[:maxName-len(existing.Address)-1], ".-") + "-" + string(existing.Address)
		p.caveat("%s is too long a name, and becomes %s.", name, short)
		name = short
	}
	spec := v1alpha1.ExternalIPSpec{NodeName: node, Existing: &existing}
	spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	p.Manifests.ExternalIPs = append(p.Manifests.ExternalIPs, newManifest("ExternalIP", name, spec))
}

func (p *Plan) addPool(name string, spec v1alpha1.ExternalIPPoolSpec) {
	p.Manifests.Pools = append(p.Manifests.Pools, newManifest("ExternalIPPool", name, spec))
}

// Print writes the manifests, under comments with the rest, so that the whole is valid YAML.
func (p *Plan) Print(to io.Writer) error {
	var text strings.Builder
	text.WriteString("Steps, in this order:\n")
	for n, step := range p.Steps {
		fmt.Fprintf(&text, "%d. %s\n", n+1, step.Text)
		for _, command := range step.Commands {
			fmt.Fprintf(&text, "     %s\n", command)
		}
	}
	text.WriteString("\nNot carried over:\n")
	for _, caveat := range p.Caveats {
		fmt.Fprintf(&text, "- %s\n", caveat)
	}
	text.WriteString("\nChart values:\n")
	if err := p.Values.Print(&text); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(to, strings.TrimSpace("# "+line)); err != nil {
			return err
		}
	}
	return p.Manifests.Print(to)
}

// Print writes a values file.
func (v Values) Print(to io.Writer) error { return printYAML(to, "", v) }

// Print writes a stream of documents.
func (m Manifests) Print(to io.Writer) error {
	if err := printYAML(to, "---\n", m.ExternalIPs...); err != nil {
		return err
	}
	if err := printYAML(to, "---\n", m.Pools...); err != nil {
		return err
	}
	return printYAML(to, "---\n", m.Firewalls...)
}

func printYAML[T any](to io.Writer, separator string, documents ...T) error {
	for _, document := range documents {
		text, err := yaml.Marshal(document)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprint(to, separator, string(text)); err != nil {
			return err
		}
	}
	return nil
}
