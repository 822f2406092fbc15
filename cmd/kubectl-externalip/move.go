package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"externalip.dev/operator/cmd/kubectl-externalip/internal/diagnose"
	"externalip.dev/operator/cmd/kubectl-externalip/internal/move"
)

func (g *globals) moveCommand() *cobra.Command {
	var (
		node, namespace string
		timeout         time.Duration
	)
	command := &cobra.Command{
		Use:               "move EXTERNALIP|claim/CLAIM [--to NODE]",
		Short:             "Move a floating or following address to a standby, and wait for it",
		Example:           "  kubectl externalip move edge\n  kubectl externalip move edge --to node-b",
		Args:              oneTarget,
		ValidArgsFunction: g.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			target, err := diagnose.ParseTarget(args[0])
			node = strings.TrimPrefix(strings.TrimSpace(node), "node/")
			switch {
			case err != nil:
				return err
			case target.Kind != "" && target.Kind != diagnose.KindExternalIP && target.Kind != diagnose.KindClaim:
				return fmt.Errorf("only an ExternalIP can be moved, or the address of a claim, and %s is a %s",
					target.Name, target.Kind)
			case node == "" && command.Flags().Changed("to"):
				return errors.New("--to is empty; name a node, or leave the flag out for any")
			case timeout <= 0:
				return fmt.Errorf("--timeout must be positive, not %s", timeout)
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the move has not ended in %s", timeout))
			defer cancel()
			outcome, err := g.move(ctx, target, namespace, node)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), outcome)
		},
	}
	command.Flags().StringVarP(&namespace, "namespace", "n", "", claimNamespaceUsage)
	command.Flags().StringVar(&node, "to", "", "The node to move to. Defaults to any that is eligible.")
	command.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "How long to wait before withdrawing the request.")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("to",
		func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return g.completeName(command, nil, prefix)
		}))
	return command
}

func (g *globals) move(ctx context.Context, target diagnose.Target, namespace, node string) (*move.Outcome, error) {
	cluster, err := g.connect()
	if err != nil {
		return nil, err
	}
	if !target.IsClaim(namespace) {
		return move.Run(ctx, cluster, target.Name, node)
	}
	claims, err := g.claimsIn(ctx, namespace)
	if err != nil {
		return nil, err
	}
	claim, err := claims.Find(target.Name)
	if err != nil {
		return nil, err
	}
	return move.RunForClaim(ctx, cluster, claim, node)
}
