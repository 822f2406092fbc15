package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/cmd/externalip-operator/internal/transcript"
	"externalip.dev/operator/cmd/externalip-operator/internal/trial"
)

type trialFlags struct {
	cloudFlags
	nodes                           []string
	yes, firewalls, cloudAPIPrivate bool
	port                            int32
	source, options, transcript     string
	secondaryIP                     string
}

func newTrialCommand() *cobra.Command {
	var flags trialFlags
	command := &cobra.Command{
		Use:   "trial --nodes=A,B [--yes]",
		Short: "Take one address through its whole life on two cordoned nodes, to prove the account and the role",
		Long: "Allocate an address, tag it, bind it to one cordoned node, move it to another, unbind it, mark it,\n" +
			"take it back and release it. That changes those nodes' public IPs, so without --yes it only says\n" +
			"what it would do.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return runTrial(command, &flags) },
	}
	set := command.Flags()
	flags.bind(set)
	set.StringSliceVar(&flags.nodes, "nodes", nil, "Two cordoned nodes that have no address. Required.")
	set.BoolVar(&flags.yes, "yes", false, "Run the trial.")
	set.Int32Var(&flags.port, "port", 0, "A TCP port of both nodes to connect to on the public IP after each binding.")
	set.BoolVar(&flags.firewalls, "firewalls", false, "Also open that port with a firewall, and close it again.")
	set.StringVar(&flags.source, "source-range", "0.0.0.0/0", "The IPv4 range to which --firewalls opens the port.")
	set.StringVar(&flags.secondaryIP, "secondary-ip", "",
		"Also bind to this private IP of the first node, such as a test pod's, as bindTo: Pod does.")
	set.StringVar(&flags.options, "options", "",
		"The cloud's block of an ExternalIP's spec, in YAML, such as '{tencent: {addressType: EIP}}'.")
	set.StringVar(&flags.transcript, "transcript", "",
		"A file for the requests and replies, without credentials or account numbers. - is standard error.")
	set.BoolVar(&flags.cloudAPIPrivate, "cloud-api-private", false,
		"The cloud's API stays reachable from a node with no public IP, so the trial may use the node that it runs on.")
	return command
}

// parse returns the part of a trial that the flags alone decide.
func (f *trialFlags) parse() (t trial.Trial, _ error) {
	source, sourceErr := netip.ParsePrefix(f.source)
	optionsErr := yaml.UnmarshalStrict([]byte(f.options), &t.Options)
	switch {
	case len(f.nodes) != 2 || f.nodes[0] == f.nodes[1] || f.nodes[0] == "" || f.nodes[1] == "":
		return t, errors.New("--nodes must name two nodes, such as --nodes=node-a,node-b")
	case f.port < 0 || f.port > math.MaxUint16:
		return t, fmt.Errorf("--port must be from 1 to 65535, not %d", f.port)
	case sourceErr != nil || !source.Addr().Is4() || source != source.Masked():
		return t, fmt.Errorf("--source-range must be an IPv4 range such as 198.51.100.0/24, not %q", f.source)
	case optionsErr != nil:
		return t, fmt.Errorf("--options: %w", optionsErr)
	case t.Options.RequestedIP() != "":
		return t, errors.New("--options must not name an IP, which the trial would release")
	}
	const tokenLength = 12
	t.Token, t.Dial = strings.ToLower(rand.Text()[:tokenLength]), new(net.Dialer).DialContext
	t.Port, t.Firewalls, t.Source, t.SecondaryIP = f.port, f.firewalls, f.source, f.secondaryIP
	return t, f.validate()
}

func runTrial(command *cobra.Command, flags *trialFlags) (err error) {
	log.SetLogger(logr.Discard())
	t, err := flags.parse()
	if err != nil {
		return err
	}
	// A kubectl exec that is cut off must not end the process before it has cleaned up.
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if t.ClusterID, err = flags.resolveClusterID(ctx); err != nil {
		return err
	}
	settings, recorder := flags.settings(), new(transcript.Recorder)
	if flags.transcript != "" {
		settings.WrapTransport = recorder.Wrap
	}
	cloud, err := providers[flags.provider].connect(ctx, settings)
	if err != nil {
		return err
	}
	if err := cloud.Validate(v1alpha1.AddressSpec{CloudOptions: t.Options}); err != nil {
		return fmt.Errorf("--options: %w", err)
	}
	if cloud.Capabilities().WidensZeroRanges && strings.HasPrefix(t.Source, "0.0.0.0/") && t.Source != "0.0.0.0/0" {
		return fmt.Errorf("--source-range: this cloud would take %s for 0.0.0.0/0", t.Source)
	}
	if flags.transcript != "" {
		file := os.Stderr
		if flags.transcript != "-" {
			if file, err = os.Create(flags.transcript); err != nil {
				return fmt.Errorf("--transcript: %w", err)
			}
			defer func() { err = errors.Join(err, file.Close()) }()
		}
		identity, _ := cloud.Identity(ctx) // Without it, account numbers are still found by their fields.
		recorder.Start(file, identity.Account)
		defer func() { err = errors.Join(err, recorder.Err()) }()
	}
	t.Cloud, t.Out = direct.New(cloud), command.OutOrStdout()
	rules := trial.Rules{Cloud: cloud, Firewalls: flags.firewalls}
	if !flags.cloudAPIPrivate {
		hostname, _ := os.Hostname() // It is the node's name on most nodes, and nothing of use elsewhere.
		rules.OwnNode = cmp.Or(os.Getenv("NODE_NAME"), hostname)
	}
	if t.From, err = acceptNode(ctx, rules, flags.nodes[0]); err != nil {
		return err
	}
	if t.To, err = acceptNode(ctx, rules, flags.nodes[1]); err != nil {
		return err
	}
	if !flags.yes {
		return t.Describe(ctx)
	}
	return t.Run(ctx)
}

func acceptNode(ctx context.Context, rules trial.Rules, name string) (trial.Node, error) {
	reader, err := clusterReader()
	if err != nil {
		return trial.Node{}, fmt.Errorf("cannot find the cluster, so set --kubeconfig: %w", err)
	}
	var node corev1.Node
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return trial.Node{}, fmt.Errorf("--nodes: %w", err)
	}
	return rules.Accept(&node)
}
