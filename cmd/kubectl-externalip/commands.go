package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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
	return &cobra.Command{
		Use:               "why NODE|EXTERNALIP",
		Short:             "Trace a node or an ExternalIP to the cloud's answer, and say what to do",
		Example:           "  kubectl externalip why node-a\n  kubectl externalip why extip/sip",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: g.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			snapshot, err := g.snapshot(command)
			if err != nil {
				return err
			}
			explanation, err := snapshot.Why(args[0])
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), explanation)
		},
	}
}

func (g *globals) completeName(command *cobra.Command, args []string, prefix string) (
	[]string, cobra.ShellCompDirective,
) {
	snapshot, err := g.snapshot(command)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return snapshot.Names(prefix), cobra.ShellCompDirectiveNoFileComp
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
