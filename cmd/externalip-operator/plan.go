package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/cmd/externalip-operator/internal/plan"
	"externalip.dev/operator/internal/kube"
)

const (
	// exitDisruptive is the exit code that goes with errDisruptive.
	exitDisruptive     = 2
	planRequestTimeout = time.Minute
)

// errDisruptive is no failure: the plan has been printed, and says why.
var errDisruptive = errors.New("the plan is disruptive")

type planFlags struct {
	runFlags
	files                 []string
	recursive, delete     bool
	kustomization, output string
}

func newPlanCommand() *cobra.Command {
	var flags planFlags
	command := &cobra.Command{
		Use:   "plan [-f FILE]... [-k DIR]",
		Short: "Show what the operator would do if files were applied, without changing anything",
		Long: "Show what the operator would do if files were applied, without changing anything. Flags that you\n" +
			"leave out are taken from the installed operator. It exits with 2 if the files would cost a working\n" +
			"node its public IP or an open port, or release an address, with 0 otherwise, and with 1 on an error.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("plan takes no argument such as %q: put -f before each file", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error { return runPlan(command, &flags) },
	}
	flags.bind(command.Flags())
	command.Flags().StringSliceVarP(&flags.files, "filename", "f", nil,
		"A file or a directory of manifests, or - for standard input. Without any, the cluster is planned as it is.")
	command.Flags().StringVarP(&flags.kustomization, "kustomize", "k", "", "A directory with a kustomization.")
	command.Flags().BoolVarP(&flags.recursive, "recursive", "R", false, "Read the directories within a directory too.")
	command.Flags().BoolVar(&flags.delete, "delete", false, "Preview deleting the files' objects.")
	command.Flags().StringVarP(&flags.output, "output", "o", "text", "The format: text or json.")
	return command
}

func (f *planFlags) validate(command *cobra.Command) error {
	switch {
	case f.output != "text" && f.output != "json":
		return fmt.Errorf("--output must be text or json, not %q", f.output)
	case len(f.files) == 0 && command.Flags().Changed("filename"):
		return errors.New("--filename is empty")
	case f.kustomization == "" && command.Flags().Changed("kustomize"):
		return errors.New("--kustomize is empty")
	case f.kustomization != "" && (len(f.files) > 0 || f.recursive):
		return errors.New("-k goes with neither -f nor -R")
	case len(f.files) == 0 && f.kustomization == "" && f.delete:
		return errors.New("--delete needs -f or -k with the objects to delete")
	case f.provider == "":
		return nil // The rest is checked once the installed operator has given it.
	}
	return f.runFlags.validate()
}

func (f *planFlags) read(stdin io.Reader) (manifest.Files, error) {
	if f.kustomization != "" {
		return manifest.ReadKustomization(f.kustomization)
	}
	return manifest.Read(f.files, f.recursive, stdin)
}

func runPlan(command *cobra.Command, flags *planFlags) error {
	log.SetLogger(logr.Discard())
	if err := flags.validate(command); err != nil {
		return err
	}
	files, err := flags.read(command.InOrStdin())
	if err != nil {
		return err
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("cannot find the cluster, so set --kubeconfig: %w", err)
	}
	cluster, err := newClusterReader(restConfig)
	if err != nil {
		return err
	}
	installed, err := inheritSettings(command.Context(), cluster, command.Flags())
	if installed != "" {
		fmt.Fprintf(command.ErrOrStderr(), "Flags that are not given are taken from the Deployment %s.\n", installed)
	}
	if err := cmp.Or(err, flags.runFlags.validate()); err != nil {
		return err
	}
	options, err := flags.options(command.Context())
	if err != nil {
		return err
	}
	result, err := plan.Make(command.Context(), plan.Request{
		Cluster: cluster, Cloud: options.Cloud, Options: options, Files: files, Delete: flags.delete,
	})
	if err != nil {
		return err
	}
	if err := printPlan(command.OutOrStdout(), result, flags.output); err != nil {
		return err
	}
	if result.Disruptive {
		return errDisruptive
	}
	return nil
}

func printPlan(out io.Writer, result *plan.Plan, format string) error {
	if format == "text" {
		_, err := io.WriteString(out, result.Text())
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func newClusterReader(restConfig *rest.Config) (client.Reader, error) {
	restConfig.Timeout = planRequestTimeout
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return onlyGets{next} })
	scheme := kube.NewScheme()
	if err := appsv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(restConfig, client.Options{Scheme: scheme})
}

// onlyGets keeps every write from the API server, whatever the credentials allow.
type onlyGets struct{ next http.RoundTripper }

func (t onlyGets) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("a plan sends no %s request", request.Method)
	}
	return t.next.RoundTrip(request)
}
