// Package trial takes one address through its whole life on a real account, to prove the provider and its role there.
//
// The address has the cluster's id, since the role allows nothing else. A running operator leaves it alone all the
// same: no object can have its name, and it has no reclaim policy.
package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/pkg/provider"
)

// Trial says what to try, and where.
type Trial struct {
	Cloud     direct.Cloud
	ClusterID string
	// From gets the address first, and To second.
	From, To Node
	Options  v1alpha1.CloudOptions
	// SecondaryIP, if set, is another private IP of From that the address visits, as it would a pod's.
	SecondaryIP string
	// Token names the allocation.
	Token string
	// Port is connected to after each binding, unless it is zero.
	Port int32
	// Firewalls opens Port to Source, and closes it again.
	Firewalls bool
	Source    string
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
	Out       io.Writer
}

// run is one Trial under way.
type run struct {
	Trial
	// address is as it was last read. Its ID is empty until the cloud has answered the allocation.
	address provider.Address
	groupID string
	// wroteAt is when a call went out that may have made an address or a group which no read has shown yet.
	wroteAt time.Time
	// notes are for the step that is running.
	notes []string
}

// step is one line of the output. do returns what the cloud has shown.
type step struct {
	name string
	do   func(context.Context) (string, error)
}

func (r *run) steps() []step {
	steps := []step{{"check the role and the nodes", r.prepare}, {"allocate", r.allocate}, {"tag", r.tag}}
	for i, node := range []Node{r.From, r.To} {
		verb := [...]string{"bind", "move"}[i]
		steps = append(steps, step{verb + " to " + node.Name, onNode(node, r.bind)})
		if r.Firewalls {
			steps = append(steps, step{"open the port on " + node.Name, onNode(node, r.open)})
		}
		if r.Port != 0 {
			steps = append(steps, step{"connect", r.connect})
		}
		if i == 0 && r.SecondaryIP != "" {
			steps = append(steps, step{"move to the private IP " + r.SecondaryIP, r.bindToSecondaryIP})
		}
	}
	if r.Firewalls {
		steps = append(steps, step{"close the port", r.closePort})
	}
	return append(steps,
		step{"unbind", r.unbind}, step{"mark", r.mark}, step{"take back", r.takeBack}, step{"release", r.release})
}

func onNode(node Node, do func(context.Context, Node) (string, error)) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return do(ctx, node) }
}

// Describe says what Run would do, and changes nothing.
func (t Trial) Describe(ctx context.Context) error {
	r := &run{Trial: t}
	left, err := r.findLeftovers(ctx)
	if err = cmp.Or(err, r.requireOnOurNodes(left)); err != nil {
		return err
	}
	if _, err := r.readNodes(ctx, left.addresses); err != nil {
		return err
	}
	fmt.Fprintln(t.Out, "With --yes, the trial would:")
	if !left.empty() {
		fmt.Fprintln(t.Out, "  clean up after an earlier trial")
	}
	for _, step := range r.steps() {
		fmt.Fprintln(t.Out, " ", step.name)
	}
	fmt.Fprintf(t.Out, "That changes the public IPs of %s and %s, and cuts their connections to the internet.\n",
		t.From.Name, t.To.Name)
	if t.Cloud.Parts().EphemeralIPs != nil {
		fmt.Fprintln(t.Out, "A node that has an ephemeral IP ends with another.")
	} else {
		fmt.Fprintln(t.Out, "A public IP that the cloud gave a node by itself is lost, and may not be replaced.")
	}
	if t.SecondaryIP != "" {
		fmt.Fprintf(t.Out, "For a moment, whatever has %s is reachable on the public IP.\n", t.SecondaryIP)
	}
	if t.Firewalls {
		fmt.Fprintf(t.Out, "For a moment it allows %s on both.\n", r.rule().Traffic)
	}
	return nil
}

// Run takes the steps, and cleans up however they end.
func (t Trial) Run(ctx context.Context) error {
	r := &run{Trial: t}
	left, err := r.findLeftovers(ctx)
	if err = cmp.Or(err, r.requireOnOurNodes(left)); err == nil && !left.empty() {
		err = r.take(context.WithoutCancel(ctx), step{"clean up after an earlier trial", r.cleanUp})
	}
	if err != nil {
		return err
	}
	for _, next := range r.steps() {
		if err = r.take(ctx, next); err != nil {
			break
		}
	}
	if err == nil {
		fmt.Fprintln(t.Out, "The trial has passed, and has left nothing behind.")
		return nil
	}
	fmt.Fprintln(t.Out, "Cleaning up. If that is interrupted, run the trial again on the same nodes.")
	if cleanErr := r.take(context.WithoutCancel(ctx), step{"clean up", r.cleanUp}); cleanErr != nil {
		return errors.Join(err, cleanErr, errors.New("mend that and run the trial again, which cleans up first"))
	}
	return err
}

func (r *run) take(ctx context.Context, next step) error {
	began, verdict := time.Now(), provider.Passed
	shown, err := next.do(ctx)
	if err != nil {
		verdict, shown, err = provider.Failed, err.Error(), fmt.Errorf("%s: %w", next.name, err)
	}
	fmt.Fprintf(r.Out, "%-6s %6.1fs  %s: %s\n", verdict, time.Since(began).Seconds(), next.name, shown)
	for _, note := range r.notes {
		fmt.Fprintf(r.Out, "%-16sthis account: %s\n", "note", note)
	}
	r.notes = nil
	return err
}

// observe notes which way the account goes on a point that the cloud's documentation leaves open.
func (r *run) observe(holds bool, yes, no string) {
	if holds {
		no = yes
	}
	r.notes = append(r.notes, no)
}
