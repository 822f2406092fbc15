package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
)

// History is the recorded bindings of an ExternalIP, an IP or a node, oldest first.
type History struct {
	// Leaderless means that the operator is down, so the last binding may have ended since.
	Leaderless bool      `json:"leaderless,omitempty"`
	Bindings   []Binding `json:"bindings"`
	// Changes are those of a firewall, or those that firewalls made to a node.
	Changes []FirewallChange `json:"firewallChanges,omitempty"`

	ofFirewall bool
}

// Binding is an entry of an ExternalIP's history.
type Binding struct {
	Name                  string `json:"name"`
	v1alpha1.HistoryEntry `json:",inline"`
}

// History takes the name of an ExternalIP, an IP, the name of a node or the id of an instance. The node need not
// exist any longer.
func (s *Snapshot) History(argument string) (*History, error) {
	target, err := ParseTarget(argument)
	if err != nil {
		return nil, err
	}
	if target.Kind == KindPool || target.Kind == KindPod || target.Kind == KindService {
		return nil, fmt.Errorf("a %s has no history; name an ExternalIP, a claim, an IP or a node", target.Kind)
	}
	name := target.Name
	ofAddress := s.bindings(func(b Binding) bool { return b.Name == name || b.IP == name })
	ofNode := s.bindings(func(b Binding) bool { return b.NodeName == name || b.InstanceID == name })
	ip := s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.Name == name || ip.Status.PublicIPAddress == name })
	isAddress := target.mayBe(KindExternalIP) && (ip != nil || len(ofAddress) > 0)
	isNode := target.mayBe(KindNode) && (s.node(name) != nil || len(ofNode) > 0)

	switch {
	case target.Kind == KindFirewall, target.Kind == "" && !isAddress && !isNode && s.firewall(name) != nil:
		return s.firewallHistory(name)
	case isAddress && isNode:
		return nil, target.ambiguous()
	case isAddress:
		return &History{Leaderless: s.leaderless(), Bindings: ofAddress}, nil
	case isNode:
		changes := s.firewallChanges(func(change FirewallChange) bool { return change.NodeName == name })
		return &History{Leaderless: s.leaderless(), Bindings: ofNode, Changes: changes}, nil
	case s.demand.Pool(name) != nil:
		return nil, fmt.Errorf("%s is a pool; name one of the members that list --pool %[1]s -o wide shows", name)
	}
	return nil, fmt.Errorf("no ExternalIP, IP or node %q exists or is in a history; %s", argument, olderRecords)
}

const olderRecords = "for deleted ExternalIPs and older bindings, see the operator's log or the metric " +
	"externalip_address_info"

func (s *Snapshot) bindings(matches func(Binding) bool) []Binding {
	found := []Binding{}
	for i := range s.ips {
		for _, entry := range records.HistoryOf(&s.ips[i].Status) {
			if entry.Until == nil {
				entry.EndCause = "" // The call may yet fail.
			}
			if binding := (Binding{s.ips[i].Name, entry}); matches(binding) {
				found = append(found, binding)
			}
		}
	}
	from := func(b Binding) time.Time { return ptr.Deref(b.From, metav1.MicroTime{}).Time }
	slices.SortStableFunc(found, func(a, b Binding) int { return from(a).Compare(from(b)) })
	return found
}

// Print writes one line for each binding.
func (h *History) Print(to io.Writer) error {
	const padding = 3
	table := tabwriter.NewWriter(to, 0, 0, padding, ' ', 0)
	const header = "EXTERNALIP\tIP\tNODE\tINSTANCE\tFROM\tUNTIL\tCAUSE\tENDED BECAUSE"
	section(table, header, h.Bindings, func(b Binding) []string {
		return []string{
			b.Name, b.IP, b.NodeName, b.InstanceID, cmp.Or(timestamp(b.From), "unknown"), timestamp(b.Until),
			string(b.Cause), b.EndCause.Describe(),
		}
	})
	h.printChanges(table)
	if len(h.Bindings) == 0 && !h.ofFirewall {
		fmt.Fprintf(table, "No binding is recorded; %s.\n", olderRecords)
	}
	if h.Leaderless {
		fmt.Fprintln(table, "The operator is down, so the latest changes may be missing.")
	}
	return table.Flush()
}

func timestamp(at *metav1.MicroTime) string {
	if at == nil {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

// History returns the bindings that a claim's address has had since the claim was made.
func (n *Namespace) History(name string) (*History, error) {
	claim, err := n.Find(name)
	if err != nil {
		return nil, err
	}
	history := &History{Leaderless: n.operatorDown.Reason != "", Bindings: []Binding{}}
	for _, entry := range claim.Status.History {
		history.Bindings = append(history.Bindings, Binding{claim.Status.ExternalIPName, entry})
	}
	return history, nil
}
