package main

import (
	"github.com/spf13/cobra"

	"externalip.dev/operator/cmd/kubectl-externalip/internal/diagnose"
)

const claimNamespaceUsage = "The namespace of a claim. Defaults to the context's."

func (g *globals) historyCommand() *cobra.Command {
	var namespace string
	command := &cobra.Command{
		Use:   "history EXTERNALIP|IP|NODE|FIREWALL|claim/CLAIM",
		Short: "Show which nodes an address has been on, or which addresses a node has had, and why",
		Example: "  kubectl externalip history sip\n  kubectl externalip history 203.0.113.7\n" +
			"  kubectl externalip history node/node-a\n  kubectl externalip history claim/sip -n voice",
		Args:              oneTarget,
		ValidArgsFunction: g.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			history, err := g.history(command, args[0], namespace)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), history)
		},
	}
	command.Flags().StringVarP(&namespace, "namespace", "n", "", claimNamespaceUsage)
	return command
}

func (g *globals) history(command *cobra.Command, argument, namespace string) (*diagnose.History, error) {
	target, err := diagnose.ParseTarget(argument)
	if err != nil {
		return nil, err
	}
	if target.IsClaim(namespace) {
		claims, err := g.claimsIn(command.Context(), namespace)
		if err != nil {
			return nil, err
		}
		return claims.History(target.Name)
	}
	snapshot, err := g.snapshot(command)
	if err != nil {
		return nil, err
	}
	return snapshot.History(argument)
}
