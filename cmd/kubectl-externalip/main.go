// Command kubectl-externalip shows what the operator is doing and why. Only move and release write anything.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/version"
)

func main() {
	log.SetLogger(logr.Discard())
	err := newCommand().ExecuteContext(context.Background())
	if meta.IsNoMatchError(err) {
		err = errors.New("this cluster has no CRDs of externalip.dev, or lacks a new one; " +
			"check the context, or install the operator and its CRDs")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// globals are the flags of every subcommand.
type globals struct {
	kubeconfig *genericclioptions.ConfigFlags
	format     format
}

func newCommand() *cobra.Command {
	g := &globals{kubeconfig: genericclioptions.NewConfigFlags(true)}
	g.kubeconfig.Namespace = nil // Only pods and claims have one, so why and status have flags of their own.
	root := &cobra.Command{
		Use:           "kubectl-externalip",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl externalip"},
		Short:         "Show the public IPs of nodes, and why a node has none",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	g.kubeconfig.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&g.format, "output", "o", "json or yaml. Defaults to text.")
	cobra.CheckErr(root.RegisterFlagCompletionFunc("output", choices(string(formatJSON), string(formatYAML))))
	root.AddCommand(g.statusCommand(), g.whyCommand(), g.historyCommand(), g.listCommand(), g.migrateCommand())
	root.AddCommand(g.moveCommand(), g.releaseCommand())
	return root
}

func choices(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func (g *globals) connect() (client.Client, error) {
	config, err := g.kubeconfig.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	scheme := kube.NewScheme()
	if err := errors.Join(appsv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}
