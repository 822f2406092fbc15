package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/provider"
)

type checkFlags struct {
	cloudFlags
	firewalls           bool
	output, watchFilter string
}

func newCheckCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check",
		Short: "Test credentials, region, cluster id, permissions and quota without changing anything",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			log.SetLogger(logr.Discard())
			if flags.output != "text" && flags.output != "json" {
				return fmt.Errorf("--output must be text or json, not %q", flags.output)
			}
			if err := flags.validate(); err != nil {
				return err
			}
			findings, err := flags.check(command.Context())
			if err != nil {
				return err
			}
			return printFindings(command.OutOrStdout(), findings, flags.output)
		},
	}
	flags.bind(command.Flags())
	command.Flags().BoolVar(&flags.firewalls, "firewalls", false, "Also test the permissions that firewalls need.")
	command.Flags().StringVarP(&flags.output, "output", "o", "text", "The format: text or json.")
	command.Flags().StringVar(&flags.watchFilter, "watch-filter", "", "The operator's own, if it has one.")
	return command
}

func (f *checkFlags) check(ctx context.Context) ([]provider.Finding, error) {
	cloud, clusterID, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	request := provider.CheckRequest{ClusterID: clusterID}
	aboutCluster := []provider.Finding{{Subject: "nodes, cluster id, adoption", Verdict: provider.Untested}}
	if objects, err := readObjects(ctx); err != nil {
		aboutCluster[0].Detail = "cannot read the cluster, so set --kubeconfig: " + err.Error()
	} else {
		objects.scope = kube.Scope(f.watchFilter)
		request, aboutCluster = objects.check(ctx, cloud, clusterID)
	}
	findings := append(cloud.Check(ctx, request), aboutCluster...)
	if part := cloud.Parts().Firewalls(); part != nil && f.firewalls {
		findings = append(findings, part.CheckFirewalls(ctx, request)...)
	}
	if groups := cloud.Parts().SecurityGroups; groups != nil && f.firewalls {
		findings = append(findings, checkExistingGroups(ctx, groups, discoverFirewalls)...)
	}
	return findings, nil
}

// printFindings returns an error if a check has failed.
func printFindings(out io.Writer, findings []provider.Finding, format string) (err error) {
	failed := 0
	for _, finding := range findings {
		if finding.Verdict == provider.Failed {
			failed++
		}
	}
	if format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(struct {
			Failed   int                `json:"failed"`
			Findings []provider.Finding `json:"findings"`
		}{failed, findings})
	} else {
		const padding = 2
		table := tabwriter.NewWriter(out, 0, 0, padding, ' ', 0)
		for _, finding := range findings {
			fmt.Fprintf(table, "%s\t%s\t%s\n", finding.Verdict, finding.Subject, finding.Detail)
		}
		err = table.Flush()
	}
	if err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of the checks failed", failed)
}
