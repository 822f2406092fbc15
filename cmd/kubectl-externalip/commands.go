package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/cmd/kubectl-externalip/internal/diagnose"
	"externalip.dev/operator/cmd/kubectl-externalip/internal/migrate"
)

func (g *globals) snapshot(command *cobra.Command) (*diagnose.Snapshot, error) {
	reader, err := g.connect()
	if err != nil {
		return nil, err
	}
	return diagnose.Read(command.Context(), reader)
}

func (g *globals) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "status",
		Short:             "Show pools, addresses, waiting nodes, and the addresses that cost money for nothing",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			snapshot, err := g.snapshot(command)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), snapshot.Status())
		},
	}
}

func (g *globals) whyCommand() *cobra.Command {
	var namespace string
	command := &cobra.Command{
		Use:   "why NODE|EXTERNALIP|POOL|pod/POD",
		Short: "Trace a node, an ExternalIP, a pool or a pod to the cloud's answer, and say what to do",
		Example: "  kubectl externalip why node-a\n  kubectl externalip why extip/sip\n" +
			"  kubectl externalip why pool/default\n  kubectl externalip why pod/turn-0 -n voice",
		Args:              oneTarget,
		ValidArgsFunction: g.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			explanation, err := g.why(command, args[0], namespace)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), explanation)
		},
	}
	command.Flags().StringVarP(&namespace, "namespace", "n", "", "A pod's namespace. Defaults to the context's.")
	return command
}

func (g *globals) why(command *cobra.Command, argument, namespace string) (*diagnose.Explanation, error) {
	target, err := diagnose.ParseTarget(argument)
	if err != nil {
		return nil, err
	}
	reader, err := g.connect()
	if err != nil {
		return nil, err
	}
	snapshot, err := diagnose.Read(command.Context(), reader)
	if err != nil {
		return nil, err
	}
	if target.Kind != diagnose.KindPod {
		return snapshot.Why(argument)
	}

	if namespace == "" {
		if namespace, _, err = g.kubeconfig.ToRawKubeConfigLoader().Namespace(); err != nil {
			return nil, err
		}
	}
	var pod corev1.Pod
	err = reader.Get(command.Context(), client.ObjectKey{Namespace: namespace, Name: target.Name}, &pod)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no pod %q in namespace %s; give its namespace with -n", target.Name, namespace)
	}
	if err != nil {
		return nil, err
	}
	return snapshot.WhyPod(&pod), nil
}

// oneTarget checks for one argument, and shows its form to those who write the kind and the name apart.
func oneTarget(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one name, or KIND/NAME with no space: kubectl externalip %s", command.Use)
	}
	return nil
}

func (g *globals) completeName(command *cobra.Command, args []string, prefix string) (
	[]string, cobra.ShellCompDirective,
) {
	snapshot, err := g.snapshot(command)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return snapshot.Names(prefix, command.Name() == "why"), cobra.ShellCompDirectiveNoFileComp
}

func (g *globals) migrateCommand() *cobra.Command {
	var from, only string
	command := &cobra.Command{
		Use: "migrate --from " + strings.Join(migrate.Sources(), "|"),
		Short: "Print the manifests, chart values and steps that adopt another operator's " +
			"addresses in place",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			reader, err := g.connect()
			if err != nil {
				return err
			}
			plan, err := migrate.From(command.Context(), reader, from)
			if err != nil {
				return err
			}
			parts := map[string]printable{"": plan, "manifests": plan.Manifests, "values": plan.Values}
			part, known := parts[only]
			if !known {
				return fmt.Errorf("--only must be manifests or values, not %q", only)
			}
			return g.format.print(command.OutOrStdout(), part)
		},
	}
	command.Flags().StringVar(&from, "from", "",
		"The operator to migrate from: "+strings.Join(migrate.Sources(), " or ")+".")
	command.Flags().StringVar(&only, "only", "", "Print one part: manifests or values.")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("from", choices(migrate.Sources()...)))
	cobra.CheckErr(command.RegisterFlagCompletionFunc("only", choices("manifests", "values")))
	return command
}
