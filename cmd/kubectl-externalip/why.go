package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/cmd/kubectl-externalip/internal/diagnose"
	"externalip.dev/operator/internal/kube"
)

func (g *globals) whyCommand() *cobra.Command {
	var namespace string
	command := &cobra.Command{
		Use:   "why NODE|EXTERNALIP|POOL|FIREWALL|pod/POD|svc/SERVICE|claim/CLAIM",
		Short: "Trace a node, an ExternalIP, a pool, a firewall, a pod, a Service or a claim to the cloud's answer",
		Example: "  kubectl externalip why node-a\n  kubectl externalip why extip/sip\n" +
			"  kubectl externalip why pool/default\n  kubectl externalip why pod/turn-0 -n voice\n" +
			"  kubectl externalip why claim/sip -n voice",
		Args:              oneTarget,
		ValidArgsFunction: g.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			explanation, err := g.why(command.Context(), args[0], namespace)
			if err != nil {
				return err
			}
			return g.format.print(command.OutOrStdout(), explanation)
		},
	}
	command.Flags().StringVarP(&namespace, "namespace", "n", "",
		"The namespace of a pod, a Service or a claim. Defaults to the context's.")
	return command
}

// why takes a bare name for a claim's if it was given a namespace, or may not read the rest of the cluster.
func (g *globals) why(ctx context.Context, argument, givenNamespace string) (*diagnose.Explanation, error) {
	target, err := diagnose.ParseTarget(argument)
	if err != nil {
		return nil, err
	}
	reader, err := g.connect()
	if err != nil {
		return nil, err
	}
	namespace, err := g.namespaceOr(givenNamespace)
	if err != nil {
		return nil, err
	}
	whyClaim := func() (*diagnose.Explanation, error) {
		claims, err := diagnose.ReadNamespace(ctx, reader, namespace)
		if err != nil {
			return nil, err
		}
		return claims.WhyClaim(target.Name)
	}
	switch {
	case target.Kind == diagnose.KindPod:
		return whyPod(ctx, reader, client.ObjectKey{Namespace: namespace, Name: target.Name})
	case target.Kind == diagnose.KindService:
		return whyService(ctx, reader, client.ObjectKey{Namespace: namespace, Name: target.Name})
	case target.Kind == diagnose.KindClaim:
		return whyClaim()
	case target.Kind == "" && givenNamespace != "":
		if explanation, err := whyClaim(); err == nil {
			return explanation, nil
		}
	}
	snapshot, err := diagnose.Read(ctx, reader)
	if apierrors.IsForbidden(err) && target.Kind == "" {
		return whyClaim()
	} else if err != nil {
		return nil, err
	}
	return snapshot.Why(argument)
}

// namespaceOr returns the context's namespace unless one is given.
func (g *globals) namespaceOr(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	namespace, _, err := g.kubeconfig.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// claimsIn reads the claims of a namespace, or of the context's.
func (g *globals) claimsIn(ctx context.Context, givenNamespace string) (*diagnose.Namespace, error) {
	reader, err := g.connect()
	if err != nil {
		return nil, err
	}
	namespace, err := g.namespaceOr(givenNamespace)
	if err != nil {
		return nil, err
	}
	return diagnose.ReadNamespace(ctx, reader, namespace)
}

// mustFind fails if there is no such object.
func mustFind[T any, P kube.Object[T]](
	ctx context.Context, reader client.Reader, kind string, key client.ObjectKey,
) (P, error) {
	object, err := kube.FindIn[T, P](ctx, reader, key)
	if err == nil && object == nil {
		err = fmt.Errorf("there is no %s %q in namespace %s; give its namespace with -n", kind, key.Name, key.Namespace)
	}
	return object, err
}

func whyService(ctx context.Context, reader client.Reader, key client.ObjectKey) (*diagnose.Explanation, error) {
	service, err := mustFind[corev1.Service](ctx, reader, "Service", key)
	if err != nil {
		return nil, err
	}
	claims, err := diagnose.ReadNamespace(ctx, reader, key.Namespace)
	if err != nil {
		return nil, err
	}
	return claims.WhyService(service), nil
}

func whyPod(ctx context.Context, reader client.Reader, key client.ObjectKey) (*diagnose.Explanation, error) {
	pod, err := mustFind[corev1.Pod](ctx, reader, "pod", key)
	if err != nil {
		return nil, err
	}
	claims, claimsErr := diagnose.ReadNamespace(ctx, reader, key.Namespace)
	if claimsErr != nil && !meta.IsNoMatchError(claimsErr) && !apierrors.IsForbidden(claimsErr) {
		return nil, claimsErr
	}
	snapshot, err := diagnose.Read(ctx, reader)
	switch {
	case apierrors.IsForbidden(err) && claimsErr == nil:
		return claims.WhyPod(pod), nil
	case err != nil:
		return nil, err
	case snapshot.UsesClaims(pod, claims):
		return claims.WhyPod(pod), nil
	}
	return snapshot.WhyPod(pod), nil
}
