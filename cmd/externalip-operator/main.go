// Command externalip-operator gives Kubernetes nodes cloud public IPs.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"externalip.dev/operator/internal/version"
)

func main() {
	err := newCommand().ExecuteContext(signals.SetupSignalHandler())
	if errors.Is(err, errDisruptive) {
		os.Exit(exitDisruptive)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "externalip-operator:", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:               "externalip-operator",
		Short:             "Give Kubernetes nodes cloud public IPs",
		Version:           version.Version,
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(command *cobra.Command, _ []string) error { return run(command.Context(), &flags) },
	}
	flags.bind(command.Flags())
	command.AddCommand(newPolicyCommand(), newCheckCommand(), newTrialCommand(), newPlanCommand())
	command.AddCommand(newCleanupCommand(), newWaitCommand())
	return command
}
