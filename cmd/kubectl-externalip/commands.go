package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
	var namespace string
	command := &cobra.Command{
		Use:               "status",
		Short:             "Show pools, addresses, waiting nodes, and the addresses that cost money for nothing",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			status, err := g.status(command, namespace)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), status)
		},
	}
	command.Flags().StringVarP(&namespace, "namespace", "n", "",
		"Show the claims of this namespace instead, which needs no rights outside it.")
	return command
}

func (g *globals) status(command *cobra.Command, namespace string) (printable, error) {
	reader, err := g.connect()
	if err != nil {
		return nil, err
	}
	if namespace != "" {
		claims, err := diagnose.ReadNamespace(command.Context(), reader, namespace)
		return claims.Status(), err
	}
	snapshot, err := diagnose.Read(command.Context(), reader)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; to see the claims of one namespace, add -n NAMESPACE", err)
	} else if err != nil {
		return nil, err
	}
	return snapshot.Status(), nil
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
