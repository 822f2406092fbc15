// Package release asks the operator to release marked addresses now, and waits for its answer.
package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/internal/report"
)

// Options say what to release, and whom to ask.
type Options struct {
	IPs []string
	All bool
	// Timeout is how long the operator may make no progress.
	Timeout time.Duration
	// Namespace and ClusterID pick an installation. Either may be empty.
	Namespace, ClusterID string
}

// ParseIPs also takes what `list -o cidr` prints. It drops repeats.
func ParseIPs(args []string) (ips []string, err error) {
	for _, argument := range args {
		ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimSpace(argument), "/32"))
		if err != nil || !ip.Is4() {
			return nil, fmt.Errorf("%q is not an IPv4 address, such as kubectl externalip status lists", argument)
		}
		ips = append(ips, ip.String())
	}
	slices.Sort(ips)
	return slices.Compact(ips), nil
}

// Outcome is what became of the addresses.
type Outcome struct {
	Released []string  `json:"released"`
	Freed    []Freed   `json:"freed"`
	Refused  []Refusal `json:"refused"`
}

// Refusal is an address that the operator does not release.
type Refusal struct {
	IP    string `json:"ip"`
	Cause string `json:"cause"`
}

// Print writes one line for each address.
func (o *Outcome) Print(to io.Writer) error {
	var text strings.Builder
	for _, ip := range o.Released {
		fmt.Fprintf(&text, "%s is released\n", ip)
	}
	for _, freed := range o.Freed {
		fmt.Fprintf(&text, "%s is no longer kept for claim %s, and is free in pool %s\n", freed.IP, freed.Claim,
			freed.Pool)
	}
	for _, refusal := range o.Refused {
		fmt.Fprintf(&text, "%s is not released: %s\n", refusal.IP, refusal.Cause)
	}
	if text.Len() == 0 {
		text.WriteString("No address is marked for release.\n")
	}
	_, err := io.WriteString(to, text.String())
	return err
}

// Err is nil unless an address was refused.
func (o *Outcome) Err() error {
	if len(o.Refused) == 0 {
		return nil
	}
	return fmt.Errorf("the operator refused %d of %d addresses", len(o.Refused), o.Count())
}

// Count returns how many addresses the outcome is about.
func (o *Outcome) Count() int {
	return len(o.Released) + len(o.Freed) + len(o.Refused)
}

// add notes an answer. An address that an earlier answer refused counts only as this one has it.
func (o *Outcome) add(items []report.ReleaseItem) {
	for _, item := range items {
		o.Refused = slices.DeleteFunc(o.Refused, func(earlier Refusal) bool { return earlier.IP == item.IP })
		if item.Released {
			o.Released = append(o.Released, item.IP)
		} else if item.Refusal != "" {
			o.Refused = append(o.Refused, Refusal{IP: item.IP, Cause: item.Refusal})
		}
	}
}

// Run makes as many requests as the addresses need. After an error, the outcome has what was done until then.
func Run(ctx context.Context, cluster client.Client, options Options) (*Outcome, error) {
	outcome := &Outcome{Released: []string{}, Freed: []Freed{}, Refused: []Refusal{}}
	operator, err := findInstallation(ctx, cluster, options)
	if err != nil {
		return outcome, err
	}
	freed, others, err := freeKept(ctx, cluster, options.IPs)
	outcome.Freed = append(outcome.Freed, freed...)
	if err != nil {
		return outcome, err
	}
	for ips := range slices.Chunk(others, report.MaxReleaseItems) {
		answer, err := operator.ask(ctx, report.Release{IPs: ips})
		outcome.add(answer.Items)
		if err != nil {
			return outcome, err
		}
	}
	for more := options.All; more; {
		before := len(outcome.Released)
		answer, err := operator.ask(ctx, report.Release{All: true})
		outcome.add(answer.Items)
		if err != nil {
			return outcome, err
		}
		more = answer.Left > 0
		if more && len(outcome.Released) == before {
			return outcome, errors.New("more addresses are marked; mend the causes above, and repeat the command")
		}
	}
	return outcome, nil
}
