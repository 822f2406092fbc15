package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"externalip.dev/operator/cmd/externalip-operator/internal/cleanup"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
)

func newCleanupCommand() *cobra.Command {
	var (
		flags cloudFlags
		yes   bool
	)
	command := &cobra.Command{
		Use:   "cleanup --cluster-id=ID [--yes]",
		Short: "List or remove what the operator made in the cloud for a cluster that is gone",
		Long: "List the addresses, security groups and VPC rules that have a cluster's id. With --yes, remove\n" +
			"those that the operator made under the policy Delete. It changes nothing while an address with that\n" +
			"id is bound.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := flags.validate(); err != nil {
				return err
			}
			// A kubeconfig can only lead to a cluster that is alive, and so to the wrong one.
			if flags.clusterID == "" {
				return errors.New("set --cluster-id to the id of the cluster that is gone")
			}
			settings := flags.settings()
			settings.ProviderIDs = nil
			settings.DiscoverRegion = func(context.Context) (string, error) { return "", errors.New("set --region") }
			cloud, err := providers[flags.provider].connect(command.Context(), settings)
			if err != nil {
				return err
			}
			job := cleanup.Cleanup{Cloud: direct.New(cloud), ClusterID: flags.clusterID, Out: command.OutOrStdout()}
			return job.Run(command.Context(), yes)
		},
	}
	flags.bind(command.Flags())
	command.Flags().Lookup("cluster-id").Usage = "The id of the cluster that is gone. Required."
	command.Flags().BoolVar(&yes, "yes", false, "Remove them. A released IP is gone for good.")
	return command
}
