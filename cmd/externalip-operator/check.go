package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/pkg/provider"
)

func newCheckCommand() *cobra.Command {
	var (
		flags     cloudFlags
		firewalls bool
	)
	command := &cobra.Command{
		Use:   "check",
		Short: "Test credentials, region, permissions and quota without changing anything",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			log.SetLogger(logr.Discard())
			if err := flags.validate(); err != nil {
				return err
			}
			cloud, clusterID, err := flags.connect(command.Context())
			if err != nil {
				return err
			}
			const padding = 2
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, padding, ' ', 0)
			failed := 0
			findings := cloud.Check(command.Context(), clusterID)
			if part := cloud.Parts().Firewalls(); part != nil && firewalls {
				findings = append(findings, part.CheckFirewalls(command.Context(), clusterID)...)
			}
			if groups := cloud.Parts().SecurityGroups; groups != nil && firewalls {
				findings = append(findings, checkExistingGroups(command.Context(), groups, discoverFirewalls)...)
			}
			for _, finding := range findings {
				fmt.Fprintf(table, "%s\t%s\t%s\n", finding.Verdict, finding.Subject, finding.Detail)
				if finding.Verdict == provider.Failed {
					failed++
				}
			}
			if err := table.Flush(); err != nil || failed == 0 {
				return err
			}
			return fmt.Errorf("%d of the checks failed", failed)
		},
	}
	flags.bind(command.Flags())
	command.Flags().BoolVar(&firewalls, "firewalls", false, "Also test the permissions that firewalls need.")
	return command
}
