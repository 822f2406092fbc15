package main

import "github.com/spf13/cobra"

func (g *globals) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history EXTERNALIP|IP|NODE|FIREWALL",
		Short: "Show which nodes an address has been on, or which addresses a node has had, and why",
		Example: "  kubectl externalip history sip\n  kubectl externalip history 203.0.113.7\n" +
			"  kubectl externalip history node/node-a",
		Args:              oneTarget,
		ValidArgsFunction: g.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			snapshot, err := g.snapshot(command)
			if err != nil {
				return err
			}
			history, err := snapshot.History(args[0])
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), history)
		},
	}
}
