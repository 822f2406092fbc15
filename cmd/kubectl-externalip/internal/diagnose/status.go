package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
)

// Status is the whole picture.
type Status struct {
	Problems     Troubles      `json:"problems"`
	Leaderless   bool          `json:"leaderless,omitempty"`
	Pools        []Pool        `json:"pools"`
	Addresses    []Address     `json:"addresses"`
	WaitingNodes []WaitingNode `json:"waitingNodes"`
	// WithoutObject keeps its released key.
	WithoutObject []report.Entry `json:"unclaimed"`
	// Marked are the addresses that wait for their release, the soonest first.
	Marked []report.Entry `json:"marked"`
	// Unlisted counts those of both lists for which the operator's report had no room.
	Unlisted report.Unlisted `json:"unlisted,omitzero"`
	// Idle counts the addresses that are billed and on no node, those without an object included.
	Idle int `json:"idle"`
	// Warnings are about the whole installation.
	Warnings []string `json:"warnings,omitempty"`

	Firewalls    []Firewall     `json:"firewalls,omitempty"`
	OrphanGroups []report.Group `json:"orphanGroups,omitempty"`
}

// Pool is one line about a pool.
type Pool struct {
	Name       string          `json:"name"`
	Total      int32           `json:"total"`
	Associated int32           `json:"associated"`
	Free       int32           `json:"free"`
	Waiting    int32           `json:"waitingNodes"`
	Reason     v1alpha1.Reason `json:"reason"`
}

// Address is one line about an ExternalIP.
type Address struct {
	Name   string          `json:"name"`
	IP     string          `json:"ip"`
	Node   string          `json:"node"`
	State  v1alpha1.State  `json:"state"`
	Reason v1alpha1.Reason `json:"reason"`
	Idle   bool            `json:"idle"`
	// Claim is the namespace and name of the claim that it serves.
	Claim string `json:"claim,omitempty"`
}

// WaitingNode is a node that asks and has no address.
type WaitingNode struct {
	Name   string          `json:"name"`
	Pool   string          `json:"pool"`
	Reason v1alpha1.Reason `json:"reason"`
	Advice string          `json:"advice"`

	problem problems.Problem
}

// Status sums the cluster up.
func (s *Snapshot) Status() *Status {
	status := &Status{
		Leaderless: s.leaderless(), Pools: []Pool{}, Addresses: []Address{}, WaitingNodes: []WaitingNode{},
		WithoutObject: []report.Entry{}, Marked: []report.Entry{}, Warnings: s.warnings,
	}
	for _, pool := range s.pools {
		counts := pool.Status
		status.Pools = append(status.Pools, Pool{
			Name: pool.Name, Total: counts.Total, Associated: counts.Associated, Free: counts.Free,
			Waiting: counts.WaitingNodes, Reason: headline(counts.Conditions),
		})
	}
	served := map[string]bool{}
	for _, ip := range s.ips {
		reserved := meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionReserved)
		idle := reserved && ip.Status.InstanceID == ""
		address := Address{
			Name: ip.Name, IP: ip.Status.PublicIPAddress, Node: ip.Status.NodeName, State: ip.Status.State,
			Reason: headline(ip.Status.Conditions), Idle: idle,
		}
		if ip.Claimed() {
			address.Claim = ip.Claim().String()
		}
		status.Addresses = append(status.Addresses, address)
		served[ip.HeldNode()] = true
		if idle {
			status.Idle++
		}
	}
	s.addWithoutObject(status)
	s.addFirewalls(status)
	for i := range s.nodes {
		node := &s.nodes[i]
		if pool := s.demand.Winner(node.Labels); pool != "" && !served[node.Name] {
			var why Explanation
			s.explainNode(&why, node)
			waiting := WaitingNode{node.Name, pool, why.Reason, why.Advice, why.worst}
			if s.leaderless() {
				waiting = WaitingNode{Name: node.Name, Pool: pool, Reason: s.operatorDown.Reason, Advice: checkOperator}
			}
			status.WaitingNodes = append(status.WaitingNodes, waiting)
		}
	}
	status.Problems = s.troubles(status.WaitingNodes)
	return status
}

// addWithoutObject adds the addresses in the operator's report.
func (s *Snapshot) addWithoutObject(status *Status) {
	status.Unlisted = s.unlisted
	status.Idle += s.unlisted.Unbound
	withObject := map[string]bool{}
	for _, ip := range s.ips {
		withObject[ip.AddressID()] = true
	}
	for _, address := range s.withoutObject {
		switch {
		case address.ReleaseAt == "":
			status.WithoutObject = append(status.WithoutObject, address)
		case withObject[address.ID]:
			continue // It has been taken back since the report was written.
		default:
			status.Marked = append(status.Marked, address)
		}
		if !address.Bound {
			status.Idle++
		}
	}
	slices.SortStableFunc(status.Marked, func(a, b report.Entry) int {
		return cmp.Compare(a.ReleaseAt, b.ReleaseAt)
	})
}

func headline(conditions []metav1.Condition) v1alpha1.Reason {
	paused := problems.Of(conditions, v1alpha1.ConditionPaused)
	ready := problems.Of(conditions, v1alpha1.ConditionReady)
	blocked := problems.Of(conditions, v1alpha1.ConditionDeletionBlocked)
	if meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) {
		return cmp.Or(paused.Reason, blocked.Reason, ready.Reason)
	}
	return cmp.Or(paused.Reason, ready.Reason)
}

// Print writes what is wrong, and then a table for each part that has anything in it.
func (s *Status) Print(to io.Writer) error {
	if err := s.Problems.print(to); err != nil {
		return err
	}
	const padding = 3
	table := tabwriter.NewWriter(to, 0, 0, padding, ' ', 0)
	section(table, "POOL\tTOTAL\tASSOCIATED\tFREE\tWAITING\tREASON", s.Pools, func(p Pool) []string {
		return []string{
			p.Name, fmt.Sprint(p.Total), fmt.Sprint(p.Associated), fmt.Sprint(p.Free), fmt.Sprint(p.Waiting),
			string(p.Reason),
		}
	})
	section(table, "EXTERNALIP\tIP\tNODE\tSTATE\tREASON", s.Addresses, func(a Address) []string {
		if a.Idle {
			a.Node = "(idle)"
		}
		return []string{a.Name, a.IP, a.Node, string(a.State), string(a.Reason)}
	})
	claimed := slices.DeleteFunc(slices.Clone(s.Addresses), func(a Address) bool { return a.Claim == "" })
	section(
		table,
		"CLAIM\tEXTERNALIP\tIP",
		claimed,
		func(a Address) []string { return []string{a.Claim, a.Name, a.IP} },
	)
	section(table, "WAITING NODE\tPOOL\tREASON", s.WaitingNodes, func(n WaitingNode) []string {
		return []string{n.Name, n.Pool, string(n.Reason)}
	})
	section(table, "ADDRESS WITHOUT OBJECT\tIP\tTAGGED FOR\tKIND", s.WithoutObject, func(a report.Entry) []string {
		kind := "orphan"
		if a.Retained {
			kind = "retained"
		} else if a.UnreadableMark {
			kind = "orphan, with an unreadable release time"
		}
		return []string{a.ID, a.IP, a.Name, kind}
	})
	section(table, "TO BE RELEASED\tIP\tTAGGED FOR\tDUE", s.Marked, func(a report.Entry) []string {
		if a.Bound {
			a.ReleaseAt += " (not while it is bound)"
		}
		return []string{a.ID, a.IP, a.Name, a.ReleaseAt}
	})
	if u := s.Unlisted; u != (report.Unlisted{}) {
		fmt.Fprintf(table, "Not listed: %d marked addresses, %d retained ones and %d orphans.\n\n",
			u.Marked, u.Retained, u.Orphans)
	}
	s.printFirewalls(table)
	fmt.Fprintf(table, "Idle addresses, which the cloud bills for: %d\n", s.Idle)
	return table.Flush()
}

func section[T any](to io.Writer, header string, rows []T, cells func(T) []string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(to, header)
	for _, row := range rows {
		line := cells(row)
		for i := range line {
			line[i] = cmp.Or(line[i], "-")
		}
		fmt.Fprintln(to, strings.Join(line, "\t"))
	}
	fmt.Fprintln(to)
}
