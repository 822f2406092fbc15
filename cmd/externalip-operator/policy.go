package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"externalip.dev/operator/pkg/provider"
)

func newPolicyCommand() *cobra.Command {
	var (
		flags   cloudFlags
		request provider.PolicyRequest
	)
	command := &cobra.Command{
		Use:   "policy",
		Short: "Print the role that the operator needs in the cloud",
		Long: "Print the role that the operator needs: an IAM or CAM policy as JSON, or a role file for gcloud.\n" +
			"With --cluster-id and --region it needs neither a cluster nor credentials.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := flags.validate(); err != nil {
				return err
			}
			var idErr, regionErr error
			request.ClusterID, idErr = flags.resolveClusterID(command.Context())
			if request.Region = flags.region; request.Region == "" {
				request.Region, regionErr = flags.settings().DiscoverRegion(command.Context())
			}
			if err := errors.Join(idErr, regionErr); err != nil {
				return err
			}
			_, err := io.WriteString(command.OutOrStdout(), providers[flags.provider].policy(request))
			return err
		},
	}
	flags.bind(command.Flags())
	command.Flags().BoolVar(&request.Firewalls, "firewalls", false, "Add what firewalls need.")
	command.Flags().BoolVar(&request.ReadOnly, "read-only", false, "Give only what plan needs.")
	return command
}
