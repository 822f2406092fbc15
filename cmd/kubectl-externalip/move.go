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
		node    string
		timeout time.Duration
	)
	command := &cobra.Command{
		Use:               "move EXTERNALIP [--to NODE]",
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
			case target.Kind != "" && target.Kind != diagnose.KindExternalIP:
				return fmt.Errorf("only an ExternalIP can be moved, and %s is a %s; kubectl get extip lists them",
					target.Name, target.Kind)
			case node == "" && command.Flags().Changed("to"):
				return errors.New("--to is empty; name a node, or leave the flag out for any")
			case timeout <= 0:
				return fmt.Errorf("--timeout must be positive, not %s", timeout)
			}
			cluster, err := g.connect()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the move has not ended in %s", timeout))
			defer cancel()
			outcome, err := move.Run(ctx, cluster, target.Name, node)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), outcome)
		},
	}
	command.Flags().StringVar(&node, "to", "", "The node to move to. Defaults to any that is eligible.")
	command.Flags().DurationVar(&timeout, "timeout", 2*time.Minute, "How long to wait before withdrawing the request.")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("to",
		func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return g.completeName(command, nil, prefix)
		}))
	return command
}
