package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"externalip.dev/operator/cmd/kubectl-externalip/internal/release"
)

func (g *globals) releaseCommand() *cobra.Command {
	var options release.Options
	command := &cobra.Command{
		Use:   "release IP... | --all",
		Short: "Release addresses that are marked for a later release now, and wait for it",
		Long: "Ask the operator to release marked addresses without waiting for their releaseAfter. This cannot be " +
			"undone.\nAn IP that a pool keeps for a deleted claim becomes a free member of that pool. " +
			"Any other address that is not\nmarked is refused.",
		Example:           "  kubectl externalip release 203.0.113.7\n  kubectl externalip release --all",
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) (err error) {
			switch {
			case options.All && len(args) > 0:
				return errors.New("give IPs or --all, and not both")
			case !options.All && len(args) == 0:
				return errors.New("give the IPs to release, or --all; kubectl externalip status lists the marked ones")
			case options.Timeout <= 0:
				return fmt.Errorf("--timeout must be positive, not %s", options.Timeout)
			}
			options.IPs, err = release.ParseIPs(args)
			return err
		},
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := g.connect()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			outcome, err := release.Run(ctx, cluster, options)
			if err != nil && outcome.Count() == 0 {
				return err
			}
			return errors.Join(g.format.print(command.OutOrStdout(), outcome), err, outcome.Err())
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.All, "all", false, "Release every address that is marked.")
	flags.DurationVar(&options.Timeout, "timeout", 2*time.Minute,
		"How long to wait without progress before withdrawing the request.")
	flags.StringVarP(&options.Namespace, "namespace", "n", "", "The operator's namespace. Defaults to any.")
	flags.StringVar(&options.ClusterID, "cluster-id", "", "Which installation to ask, if there are several.")
	return command
}
